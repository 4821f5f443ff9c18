"""The same people across many recordings, named once."""
