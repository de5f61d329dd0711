"""Checks a window's figures for a target that has stopped serving."""

from collections.abc import Sequence

from tailwatch.core.results.rounds import Problem
from tailwatch.core.results.tally import CONNECTION_FAILURES
from tailwatch_workers.measuring.load.generator import Generator
from tailwatch_workers.measuring.load.reports import SideReport
from tailwatch_workers.measuring.targets.lifecycle import Endpoint

_OUTCOMES = {
    "failed": "failed",
    "timed_out": "timed out",
    "unfinished": "unfinished",
    "unsent": "could not be sent",
}
# The generator's report has the cause only within a problem's message.
_LAST_CAUSE = "Last cause: "


def require_health_in_each_kind(
    target: Endpoint, loads: Sequence[tuple[Generator, SideReport]], problems: Sequence[Problem]
) -> None:
    is_spoiled = any(each.invalidates for each in problems)
    causes = (each.message.partition(_LAST_CAUSE)[2].rstrip(".") for each in problems)
    cause = next(filter(None, causes), "")
    for kind in dict.fromkeys(generator.load.kind for generator, _ in loads):
        own = [figures for generator, figures in loads if generator.load.kind == kind]
        if any(each.tool for each in own):
            # A tool's errors may just be error responses, which the verdict deals with.
            if any(each.counts.failed or not each.counts.sent for each in own):
                target.require_answer()
        elif kind != "idle":
            require_health(target, own, is_spoiled=is_spoiled, kind=kind, cause=cause)
        elif not is_spoiled and not any(each.idle and each.idle.opened for each in own):
            raise target.failure("accepted none of the idle connections")


def require_health(
    target: Endpoint,
    figures: Sequence[SideReport],
    *,
    is_spoiled: bool,
    kind: str = "requests",
    cause: str = "",
) -> None:
    counts = [each.counts for each in figures]
    is_reachable = not any(each.counters.get(CONNECTION_FAILURES) for each in figures)
    if (is_spoiled or is_reachable) and not any(count.sent for count in counts):
        # The generator never got to run, or the warm-up's queue outlasted the window. Neither is
        # the target's fault, as long as it still responds.
        target.require_answer()
        return
    if any(count.completed < count.sent for count in counts):
        target.require_answer()
    was_tried = any(count.sent or count.planned for count in counts)
    if was_tried and not any(count.completed for count in counts):
        outcomes = {name: sum(getattr(count, name) for count in counts) for name in _OUTCOMES}
        told = ", ".join(
            f"{outcomes[name]:,} {_OUTCOMES[name]}" for name in outcomes if outcomes[name]
        )
        told += f"; the last cause: {cause}" if cause else ""
        raise target.failure(f"answered none of the {kind} ({told})")
