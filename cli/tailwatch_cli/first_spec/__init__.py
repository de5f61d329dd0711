"""A first `tailwatch.yml` for a checkout, from what its files show."""
