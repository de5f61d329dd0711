"""Drivers, which run other load tools."""
