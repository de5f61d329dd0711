"""Sends one window of load, and turns the generators' reports into a trial."""
