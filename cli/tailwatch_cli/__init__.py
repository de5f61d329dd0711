"""The `tailwatch` command and the embedded services."""
