"""Where both sides of a scenario spent their time, under the same load."""

from typing import Literal

from pydantic import BaseModel

from tailwatch.results.units import Unit


class FunctionChange(BaseModel):
    """One function's cost per request."""

    function: str
    base: float
    head: float
    low: float | None = None
    high: float | None = None
    """With `low`, the interval of head less base."""
    own: bool = True
    """The cost is the function's own, with the system's code that it calls but no other."""


class Stacks(BaseModel):
    """Both sides' stacks as one tree, in columns. A node comes after its parent."""

    names: list[str]
    name: list[int]
    """Each node's function, as an index into `names`."""
    parent: list[int]
    """Each node's caller, or -1."""
    base: list[float]
    head: list[float]
    """With `base`, each node's own cost per request."""


class ProfileSummary(BaseModel):
    version: Literal[1] = 1
    scenario: str
    method: Literal["perf", "snapshots", "command"]
    unit: Unit
    rounds: int
    base: float
    head: float
    """With `base`, the whole cost per request."""
    functions: list[FunctionChange]
    """Those that moved beyond noise, the largest rise first."""
    off_cpu: bool = False
    """Requests take longer, and the extra time was not on the CPU."""
    extra_latency_ns: float | None = None
    """With `off_cpu`, how much longer."""
    notes: list[str] = []


class Profile(ProfileSummary):
    stacks: Stacks
