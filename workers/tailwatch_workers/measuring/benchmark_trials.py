"""From what a command gave to a trial, whose metrics are named `BENCHMARK.metric`."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from random import Random
from typing import Self

from tailwatch.formats import Quantity
from tailwatch.results.metrics import METRICS, PROCESS_METRICS, as_subject, own_metric, split_name
from tailwatch.results.rounds import Problem, Side, Trial
from tailwatch.spec.scenario import Scenario
from tailwatch_workers.hosts.channel import printable
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.commands import CommandRun
from tailwatch_workers.measuring.failures import CommitError
from tailwatch_workers.measuring.sides import Installed

MAX_METRICS_PER_BENCHMARK = 20
MAX_REASON = 300


def failure_code(side: Side, benchmark: str = "") -> str:
    return f"failed:{side}:{benchmark}"


@dataclass
class Benchmarks:
    """What one side gave in one round."""

    figures: dict[str, dict[str, float]] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, run: CommandRun) -> Self:
        imported, found = run.results(), cls()
        mark = run.command.variants[run.variant].named if run.variant else None
        watched = {split_name(name)[1] for name in run.scenario.watch.root}

        def name_of(given: str) -> str:
            # Each side has its own folder, and hyperfine names a benchmark by its command.
            name = run.host.redact(given).replace(str(run.installed.directory(run.host)), ".")
            return name.replace(mark, "*") if mark else name

        for result in (each for each in imported.results if (mark or "") in each.name):
            figures = (
                (_plain_name(label, quantity, watched), quantity.value)
                for label, quantity in result.metrics.items()
                # Beside a time, the mean is the same figure again, under a latency's name.
                if math.isfinite(quantity.value)
                and not (label == "mean" and "time" in result.metrics)
            )
            found.figures[name_of(result.name)] = dict(islice(figures, MAX_METRICS_PER_BENCHMARK))
        for given, reason in imported.failed.items():
            if (mark or "") in given:
                cause = " ".join(printable(run.host.redact(reason)).split())
                found.failed[name_of(given)] = cause[:MAX_REASON].rstrip(".")
        if mark and not (found.figures or found.failed):
            raise run.failure(f"ran no benchmark with {mark!r} in its name")
        return found

    @classmethod
    def of_both(cls, variants: dict[str, Self]) -> Self:
        """Each under its variant's name, and the second's times over the first's."""
        both = cls()
        for variant, own in variants.items():
            both.figures |= {f"{variant}/{name}": each for name, each in own.figures.items()}
            both.failed |= {f"{variant}/{name}": each for name, each in own.failed.items()}
        first, second = (each.figures for each in variants.values())
        for name in first.keys() & second.keys():
            if first[name].get("time") and "time" in second[name]:
                ratio = second[name]["time"] / first[name]["time"]
                both.figures.setdefault(name, {})["time_ratio"] = ratio
        return both

    def trial(self) -> Trial:
        metrics = {
            f"{as_subject(name)}.{plain}": value
            for name, figures in self.figures.items()
            for plain, value in figures.items()
        }
        return Trial(metrics=metrics, latency=[], utilisation=0)

    def problems(self, side: Side, called: str) -> list[Problem]:
        return [
            Problem(
                code=failure_code(side, as_subject(name)),
                message=f"{as_subject(name)} failed in {called}: {reason or 'it gave no reason'}.",
                invalidates=False,
            )
            for name, reason in self.failed.items()
        ]


def _plain_name(label: str, quantity: Quantity, watched: Collection[str]) -> str:
    known = METRICS.get(label)
    if known and known.unit == quantity.unit and label not in PROCESS_METRICS:
        return label
    # The spec knows better than a guess which way a counter should go.
    for higher in (True, False):
        if (name := own_metric(label, higher_is_better=higher)) in watched:
            return name
    is_rate = quantity.unit.endswith("/s") or label.endswith(("/s", "per_second"))
    told = quantity.higher_is_better
    return own_metric(label, higher_is_better=is_rate if told is None else told)


def run_benchmarks(
    host: Host, installed: Installed, name: str, scenario: Scenario, variant: str | None = None
) -> Benchmarks:
    assert scenario.command is not None
    return Benchmarks.of(CommandRun(host, installed, name, scenario, scenario.command, variant))


def run_side(
    host: Host, installed: Installed, name: str, scenario: Scenario, random: Random
) -> Benchmarks:
    """Its command once, or once for each variant, in random order."""
    assert scenario.command is not None
    variants = scenario.command.variant_names
    try:
        if not variants:
            return run_benchmarks(host, installed, name, scenario)
        order = random.sample(variants, len(variants))
        found = {each: run_benchmarks(host, installed, name, scenario, each) for each in order}
        return Benchmarks.of_both({each: found[each] for each in variants})
    except CommitError:
        # A base from before the scenario was written owes it nothing: every benchmark is new.
        own = installed.source.spec.scenarios
        if installed.name == "base" and not own.keys() & {name, scenario.formerly}:
            return Benchmarks()
        raise
