"""Measuring the current checkout on this machine, with no server."""
