"""Where both sides of a scenario spent their time, under the same load."""

from typing import Literal

from pydantic import BaseModel

from tailwatch.core.units import Unit, format_duration, format_value

Stack = tuple[str, ...]
"""The functions of one stack, outermost first."""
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
    """`low` and `high` give the interval of head minus base."""
    own: bool = True
    """If True, the cost is the function's own plus the system code that it calls, but no more."""

    @property
    def change(self) -> float:
        return self.head - self.base

    @property
    def label(self) -> str:
        name, most = self.function, MAX_NAME_IN_A_MESSAGE
        short = name if len(name) <= most else f"{name[: most - 1]}…"
        return short if self.own else f"{short} and the functions it calls"

    def interval_text(self, unit: Unit) -> str:
        return f"{signed(self.low, unit)} to {signed(self.high, unit)}"


def signed(value: float | None, unit: Unit) -> str:
    sign = "+" if value is not None and value >= 0 else ""
    return sign + format_value(value, unit)


class Stacks(BaseModel):
    """Both sides' stacks as one tree, in columns. A node comes after its parent."""

    names: list[str]
    name: list[int]
    """Each node's function, as an index into `names`."""
    parent: list[int]
    """Each node's caller, or -1."""
    base: list[float]
    head: list[float]
    """`base` and `head` give each node's own cost per request."""


class ProfileSummary(BaseModel):
    version: Literal[1] = 1
    scenario: str
    method: Method
    unit: Unit
    rounds: int
    base: float
    head: float
    """`base` and `head` give the total cost per request."""
    functions: list[FunctionChange]
    """The functions that changed beyond noise, the largest rise first."""
    off_cpu: bool = False
    """Whether requests take longer, with the extra time spent off the CPU."""
    extra_latency_ns: float | None = None
    """If `off_cpu`, how much longer requests take."""
    of_cpu: bool = True
    """False for a command's profile of something else, such as the heap."""
    notes: list[str] = []

    @property
    def suspects(self) -> list[FunctionChange]:
        """The functions whose cost rose. If the time went to a wait, no CPU cost is the cause."""
        return [] if self.off_cpu and self.of_cpu else [f for f in self.functions if f.change > 0]

    def sentence(self) -> str:
        """The profile's finding, in one line."""
        what = "CPU per request" if self.of_cpu else "cost per request"
        rises = "; ".join(
            f"{each.label}, {signed(each.change, self.unit)} ({each.interval_text(self.unit)})"
            for each in self.functions[:NAMED_IN_A_MESSAGE]
            if each.change > 0
        )
        whole = f"{format_value(self.base, self.unit)} → {format_value(self.head, self.unit)}"
        if self.off_cpu:
            longer = format_duration(self.extra_latency_ns or 0)
            also = f" It rose in {rises}." if rises else ""
            return (
                f"In {self.scenario}, the extra time was not on the CPU: "
                f"requests take {longer} longer, while {what} went {whole}.{also}"
            )
        if rises:
            return f"In {self.scenario}, {what} rose in {rises}."
        return (
            f"In {self.scenario}, no function's {what} rose beyond noise. The total went {whole}."
        )


class Profile(ProfileSummary):
    stacks: Stacks

    @property
    def summary(self) -> ProfileSummary:
        return ProfileSummary.model_validate(dict(self))
