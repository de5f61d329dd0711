"""Watched repositories, their commits, and who may see them."""
