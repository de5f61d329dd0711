"""The steps that take a run from the queue to its result."""
