"""Array mathematics that knows nothing of audio."""
