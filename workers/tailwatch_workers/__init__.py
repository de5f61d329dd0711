"""Leases, hosts, builds and trials, and the Celery tasks over them."""
