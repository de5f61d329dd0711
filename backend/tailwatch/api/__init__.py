"""The HTTP API under /api/v1, and the endpoint for forges' webhooks."""
