"""The one error of the embedded services."""

from tailwatch.errors import TailwatchError


class ServiceError(TailwatchError):
    """Something could not be installed, started or kept running."""
