"""Profiles of comparisons: their rows, and asking for them."""
