"""The one error of the embedded services."""


class ServiceError(Exception):
    """Something could not be installed, started or kept running. The message is for the user."""
