"""Backups: one archive of the database and the artifact store. docs/data.md has its format."""
