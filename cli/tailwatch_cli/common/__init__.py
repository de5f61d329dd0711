"""The API client, options and input parsing that the commands share."""
