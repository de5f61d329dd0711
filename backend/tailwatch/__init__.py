"""The Tailwatch backend: the spec, statistics, result formats and the Django apps."""
