"""Confirmed changes and their culprits."""
