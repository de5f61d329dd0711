"""Starts, checks and stops the program under test and its helpers."""
