"""Machines that build and measure, each reached through `tailwatch-agent`."""
