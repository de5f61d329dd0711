"""What the provisioner needs from each cloud."""

from collections.abc import Iterator
from re import Pattern
from typing import ClassVar, Protocol

from tailwatch.core.errors import TailwatchError

# How long a sweep waits for one resource, which a VM that is stopping may still be using.
PATIENCE_SECONDS = 300


class CloudError(TailwatchError):
    pass


class Cloud(Protocol):
    """One lease's part of a cloud account."""

    NO_CAPACITY: ClassVar[Pattern[str]]
    """Matches the errors of an apply that another zone may not have."""
    ADVICE: ClassVar[dict[Pattern[str], str]]
    """What to do about the errors that no retry and no other zone can mend."""

    def sweep(self) -> Iterator[str]:
        """Delete all that the lease made, in Terraform's state or not, and name each part."""
        ...

    def other_zones(self) -> list[str]:
        """Where to try next, after an apply that found no capacity."""
        ...
