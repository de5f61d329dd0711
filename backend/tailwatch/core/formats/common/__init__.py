"""The types, limits and parsers that the readers share."""
