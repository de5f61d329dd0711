"""Sending one window of load, and turning the reports into a trial."""
