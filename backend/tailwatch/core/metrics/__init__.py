"""The metrics that Tailwatch measures, and how their names are built."""
