"""Backups: one archive of the database and the artifact store."""
