"""Pure functions with no I/O. docs/internals/statistics.md explains them."""
