"""What the provisioner needs from each cloud."""

from collections.abc import Iterator
from re import Pattern
from typing import ClassVar, Protocol

from tailwatch.core.errors import TailwatchError

# How long a sweep waits for one resource, which a VM that is stopping may still be using.
DELETE_TIMEOUT_SECONDS = 300


class CloudError(TailwatchError):
    pass


class Cloud(Protocol):
    """One lease's part of a cloud account."""

    NO_CAPACITY: ClassVar[Pattern[str]]
    """Matches the errors that mean that the zone has no capacity."""
    ADVICE: ClassVar[dict[Pattern[str], str]]
    """Advice for the errors that neither a retry nor another zone can fix."""

    def sweep(self) -> Iterator[str]:
        """Deletes all that the lease made, even outside Terraform's state, and yields each name."""

    def other_zones(self) -> list[str]:
        """The zones to try next, after an apply that found no capacity."""
