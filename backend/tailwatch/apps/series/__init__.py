"""Each metric along the branch."""
