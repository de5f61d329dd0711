"""Artifacts: what somebody else has built of a commit."""
