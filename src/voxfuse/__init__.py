"""Speaker recognition by fusion. Start with :class:`Recognizer`."""
