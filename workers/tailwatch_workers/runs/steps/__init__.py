"""The steps that take a run from the queue to its result. They ask its kind what to do."""
