"""Builds a commit or fetches its artifact, and installs it on the hosts."""
