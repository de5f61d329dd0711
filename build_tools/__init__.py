"""Builds the binaries and the dashboard, for the Makefile and for the wheel."""
