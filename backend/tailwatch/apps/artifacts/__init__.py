"""Artifacts: builds of a commit that were made outside Tailwatch."""
