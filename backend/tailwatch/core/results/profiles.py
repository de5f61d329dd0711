"""Where both sides of a scenario spent their time, under the same load."""

from typing import Literal

from pydantic import BaseModel

from tailwatch.core.units import Unit, format_duration, format_value

Stack = tuple[str, ...]
"""Functions, the outermost first."""
Method = Literal["perf", "snapshots", "command"]

NOT_SAMPLED: Stack = ("[not sampled]",)
NAMED_IN_A_MESSAGE = 3
MAX_NAME_IN_A_MESSAGE = 160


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

    @property
    def change(self) -> float:
        return self.head - self.base

    @property
    def label(self) -> str:
        name, most = self.function, MAX_NAME_IN_A_MESSAGE
        short = name if len(name) <= most else f"{name[: most - 1]}…"
        return short if self.own else f"{short} with what it calls"

    def interval_text(self, unit: Unit) -> str:
        return f"{signed(self.low, unit)} to {signed(self.high, unit)}"


def signed(value: float | None, unit: Unit) -> str:
    return "+" * (value is not None and value >= 0) + format_value(value, unit)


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
    method: Method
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
    of_cpu: bool = True
    """False for a command's profile of something else, such as the heap."""
    notes: list[str] = []

    @property
    def suspects(self) -> list[FunctionChange]:
        """Those that rose. What a wait costs the CPU on the side is no cause of it."""
        return [] if self.off_cpu and self.of_cpu else [f for f in self.functions if f.change > 0]

    def sentence(self) -> str:
        """What it found, in one line."""
        what = "CPU per request" if self.of_cpu else "cost per request"
        rises = "; ".join(
            f"{each.label}, {signed(each.change, self.unit)} ({each.interval_text(self.unit)})"
            for each in self.functions[:NAMED_IN_A_MESSAGE]
            if each.change > 0
        )
        whole = f"{format_value(self.base, self.unit)} → {format_value(self.head, self.unit)}"
        if self.off_cpu:
            longer = format_duration(self.extra_latency_ns or 0)
            return (
                f"In {self.scenario}, the extra time was not on the CPU: "
                f"requests take {longer} longer, while {what} went {whole}."
            ) + f" It rose in {rises}." * bool(rises)
        if rises:
            return f"In {self.scenario}, {what} rose in {rises}."
        return (
            f"In {self.scenario}, no function's {what} rose beyond noise. In all it went {whole}."
        )


class Profile(ProfileSummary):
    stacks: Stacks

    @property
    def summary(self) -> ProfileSummary:
        return ProfileSummary.model_validate(dict(self))
