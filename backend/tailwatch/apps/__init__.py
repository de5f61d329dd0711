"""The Django apps: tables and their rules. pyproject.toml declares their order."""
