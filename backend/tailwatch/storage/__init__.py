"""Looking after what is stored: retention, backups, and what a full disk cost."""
