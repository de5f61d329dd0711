"""The statistics: pure functions, with no Django and no I/O. docs/statistics.md explains them."""
