"""Who is who, as pure functions: no SQL, and no audio files."""
