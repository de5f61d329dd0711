"""The search for requests whose cost in the target's CPU grows faster than their size."""
