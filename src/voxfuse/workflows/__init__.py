"""What users do, a step at a time. Each takes only what it needs: a gallery, a system, or a ``Matcher``."""
