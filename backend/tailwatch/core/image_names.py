"""The names of container images, read as Docker reads them."""

import re
from dataclasses import dataclass
from typing import Self

_HUB = "docker.io"
_NAME = re.compile(
    r"(?:(localhost|[\w-]+(?:\.[\w-]+)+|[\w-]+(?=:\d))(:\d{1,5})?/)?"
    r"([a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)(?::(\w[\w.-]{0,127}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class ImageName:
    registry: str
    repository: str
    tag: str

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _NAME.fullmatch(text) if len(text) < 500 else None
        if not match:
            raise ValueError(f"{text!r} is not an image such as registry.example/team/shop:TAG")
        registry, repository = (match[1] or _HUB) + (match[2] or ""), match[3]
        official = registry == _HUB and "/" not in repository
        return cls(
            registry, f"library/{repository}" if official else repository, match[4] or "latest"
        )

    @property
    def untagged(self) -> str:
        return f"{self.registry}/{self.repository}"

    @property
    def manifest_url(self) -> str:
        is_local = re.fullmatch(r"(localhost|127(\.\d+){3})(:\d+)?", self.registry)
        host = f"registry-1.{_HUB}" if self.registry == _HUB else self.registry
        return f"http{'' if is_local else 's'}://{host}/v2/{self.repository}/manifests/{self.tag}"

    @property
    def login_key(self) -> str:
        """What an engine's file of credentials calls the registry."""
        return f"https://index.{_HUB}/v1/" if self.registry == _HUB else self.registry
