"""Searches for requests whose CPU cost to the target grows faster than their size."""
