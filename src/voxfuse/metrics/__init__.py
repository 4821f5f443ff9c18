"""Pure functions from scores and labels to figures. Rates are shares from 0 to 1."""
