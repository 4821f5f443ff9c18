"""Frame-level features. Every array has one row per frame."""
