"""What a check of a fleet found, as it is stored and as `tailwatch fleet check --json` shows it."""

from typing import Literal

from pydantic import BaseModel

from tailwatch.core.results.comparison import MetricChange

HostRole = Literal["target", "generator", "builder"]


class NoiseSource(BaseModel):
    name: str
    state: str
    noisy: bool | None
    """None if the host does not expose the setting, as is usual for virtual machines."""
    advice: str


class HostReport(BaseModel):
    name: str
    roles: list[HostRole]
    machine_class: str
    kernel: str
    noise: list[NoiseSource]
    confinement: str = ""
    """What keeps builds from the server's files, on a host that has those."""


class IdenticalBuilds(BaseModel):
    """The test server against itself, in one pairing. Any change that it shows is noise."""

    p50: MetricChange
    resolution: float | None
    """The smallest change that these rounds could have told from none."""
    steal: float
    warnings: list[str]


class FleetReport(BaseModel):
    version: Literal[1] = 1
    hosts: list[HostReport]
    identical_builds: list[IdenticalBuilds] = []
