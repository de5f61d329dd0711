"""The one error of the embedded services."""

from tailwatch.core.errors import TailwatchError


class ServiceError(TailwatchError):
    """Something could not be installed, started or kept running."""
