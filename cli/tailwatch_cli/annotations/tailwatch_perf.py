"""Times parts of a Python program, and prints the totals for Tailwatch.

    with tailwatch_perf.timed("router", "match"): ...

    @tailwatch_perf.timed("db", "load cart")    # also on a coroutine
    def load_cart(): ...

    tailwatch_perf.dump_at_exit()               # or answer a request with as_json()

SPDX-License-Identifier: Apache-2.0
"""

from __future__ import annotations

import atexit
import functools
import inspect
import json
import math
import os
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter_ns
from typing import Any, TypeVar, cast

MOST_NAMES = 512
"""Further ones are counted together as "(other)"."""

_HEADERS = ("Duration(us)", "# Calls", "Mean(ns)", "StdDev(ns)", "Min(ns)", "Max(ns)")
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass
class _Entry:
    min: int
    max: int = 0
    calls: int = 0
    total: int = 0
    squares: int = 0

    def figures(self) -> dict[str, float]:
        spread = self.calls * self.squares - self.total**2
        return {
            "duration_us": self.total / 1000,
            "calls": self.calls,
            "mean_ns": self.total // self.calls,
            "stddev_ns": round(math.sqrt(spread / max(1, self.calls * (self.calls - 1)))),
            "min_ns": self.min,
            "max_ns": self.max,
        }


_entries: dict[tuple[str, str], _Entry] = {}
# Reentrant, since a signal's handler may dump in the middle of a record.
_lock = threading.RLock()


def record(ns: int, category: str, description: str = "") -> None:
    names = (category, description)
    with _lock:
        if names not in _entries and len(_entries) >= MOST_NAMES:
            names = ("(other)", "")
        entry = _entries.get(names) or _entries.setdefault(names, _Entry(min=ns))
        entry.calls += 1
        entry.total += ns
        entry.squares += ns * ns
        entry.min, entry.max = min(entry.min, ns), max(entry.max, ns)


class timed:
    """Times a block, or each call of a function. Within a block the names may still be changed."""

    def __init__(self, category: str, description: str = "") -> None:
        self.category, self.description = category, description

    def __enter__(self) -> timed:
        self._began = perf_counter_ns()
        return self

    def __exit__(self, *_: object) -> None:
        record(perf_counter_ns() - self._began, self.category, self.description)

    def __call__(self, function: _Function) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with timed(self.category, self.description):
                return function(*args, **kwargs)

        async def call_and_wait(*args: Any, **kwargs: Any) -> Any:
            with timed(self.category, self.description):
                return await function(*args, **kwargs)

        wrapper = call_and_wait if inspect.iscoroutinefunction(function) else call
        return cast(_Function, functools.wraps(function)(wrapper))


def _rows() -> list[tuple[dict[str, float], str, str]]:
    with _lock:
        rows = [(entry.figures(), *names) for names, entry in _entries.items() if entry.calls]
    return sorted(rows, key=lambda row: -row[0]["duration_us"])


def as_json() -> str:
    annotations = [
        {**figures, "category": category, "description": description}
        for figures, category, description in _rows()
    ]
    return json.dumps({"perf_dump": 1, "process": os.getpid(), "annotations": annotations}) + "\n"


def as_table() -> str:
    """As Envoy's PERF_DUMP() prints it."""
    rows = [[*_HEADERS, "Category", "Description"]] + [
        [*(str(int(each)) for each in figures.values()), *(" ".join(n.split()) for n in names)]
        for figures, *names in _rows()
    ]
    *widths, category_width, _ = (max(len(row[at]) for row in rows) for at in range(len(rows[0])))
    lines = (
        "  ".join([*map(str.rjust, numbers, widths), category.ljust(category_width), description])
        for *numbers, category, description in rows
    )
    return "\n".join(lines) + "\n\n"


def dump(*, table: bool = False) -> None:
    """In one write, so that several processes' dumps do not mingle."""
    rest = (as_table() if table else as_json()).encode(errors="replace")
    while rest:
        rest = rest[os.write(1, rest) :]


def dump_at_exit() -> None:
    """Call it from the main thread. SIGTERM becomes an orderly exit, unless it has a handler."""
    atexit.register(dump)
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _start_afresh() -> None:
    """Processes' dumps are added up, so a child must not repeat what its parent timed."""
    global _lock
    _lock = threading.RLock()
    _entries.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
