"""The digest, name and size of an artifact."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ArtifactInfo:
    digest: str
    name: str
    """A file's name, or an image's without its tag."""
    size: int | None
    """None for an image, which stays in its registry."""
