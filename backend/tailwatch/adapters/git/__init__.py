"""Mirrors, checkouts, submodules and Git LFS."""
