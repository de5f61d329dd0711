"""Ways to get hosts, and the leases taken on them."""
