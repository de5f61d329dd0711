"""Queued work, and the comparisons, rounds and trials that it yields."""
