"""Profiles both sides, to find the function that changed."""
