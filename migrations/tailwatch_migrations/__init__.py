"""Every Django migration, in one package per app."""
