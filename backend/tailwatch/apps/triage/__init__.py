"""Opening and closing findings, and telling a project's channels about it."""
