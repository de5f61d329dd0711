"""Measuring rounds: warm-up, pairing, and how time is divided between starts."""
