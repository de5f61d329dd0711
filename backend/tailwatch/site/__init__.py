"""Settings, routes, and the pages and endpoints that belong to no one app."""
