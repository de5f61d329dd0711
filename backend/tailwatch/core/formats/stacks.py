"""Weighted stacks from a profiler, and the folded format: `main;serve;parse 12`."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tailwatch.core.errors import TailwatchError
from tailwatch.core.results.profiles import Stack
from tailwatch.core.units import Unit

MAX_PROFILE_BYTES = 64 * 2**20
MAX_NAME_CHARS = 500
MAX_DEPTH = 512
# Sums and squares of weights stay finite.
MAX_WEIGHT = 2**64


class ProfileError(TailwatchError):
    """No profile could be had. Verdicts and findings stand all the same."""


@dataclass(frozen=True)
class Samples:
    weights: dict[Stack, float]
    unit: Unit | None = None
    """None where the weights are only shares of the CPU time."""
    grain: float = 1
    """The weight of one sample, or 0 if that is not known."""


def function_name(raw: str) -> str:
    """One bounded line, which can neither steer a terminal nor be refused by PostgreSQL."""
    name = raw.strip()[:MAX_NAME_CHARS]
    if not name.isprintable():
        name = "".join(each if each.isprintable() else "\ufffd" for each in name)
    return name or "[unknown]"


def added_up(stacks: Iterable[tuple[Stack, float]]) -> dict[Stack, float]:
    """A stack that is too deep loses its middle."""
    weights: dict[Stack, float] = defaultdict(float)
    half = MAX_DEPTH // 2
    for stack, weight in stacks:
        if weight > 0:
            kept = stack if len(stack) <= MAX_DEPTH else stack[:half] + stack[-half:]
            weights[kept or ("[unknown]",)] += weight
    return dict(weights)


def read_folded(text: str, unit: Unit | None) -> Samples:
    names: dict[str, str] = {}

    def parse(number: int, line: str) -> tuple[Stack, float]:
        frames, space, last = line.rstrip().rpartition(" ")
        try:
            weight = float(last) if space else math.nan
        except ValueError:
            weight = math.nan
        if not 0 <= weight <= MAX_WEIGHT:
            raise ProfileError(
                f"it is neither pprof nor folded stacks: line {number} is not like `main;serve 12`"
            )
        stack = (names.get(f) or names.setdefault(f, function_name(f)) for f in frames.split(";"))
        return tuple(stack), weight

    lines = enumerate(text.split("\n"), start=1)
    weights = added_up(parse(number, line) for number, line in lines if line.strip())
    is_counted = unit is None and all(weight.is_integer() for weight in weights.values())
    return Samples(weights, unit, grain=float(is_counted))
