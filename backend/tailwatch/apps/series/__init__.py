"""The history of each metric along the watched branch."""
