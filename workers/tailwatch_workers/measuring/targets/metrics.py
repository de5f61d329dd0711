"""Computes metrics from the figures that a target reports before and after a load."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from statistics import fmean

from tailwatch.core.formats.common import limits
from tailwatch.core.formats.common.annotations import Annotation
from tailwatch.core.formats.prometheus import Family, Selector
from tailwatch.core.metrics.names import as_subject, metric_named, split_name
from tailwatch.core.results.rounds import Problem, Trial
from tailwatch.core.spec.target_metrics import MAX_KEPT

Scrape = Mapping[str, Family]

# A Prometheus name ends in its unit. This maps that unit to our kind of metric and a scale factor.
_UNITS = {
    "seconds": ("time", 1e9),
    "milliseconds": ("time", 1e6),
    "microseconds": ("time", 1e3),
    "nanoseconds": ("time", 1.0),
    "bytes": ("bytes", 1.0),
}


@dataclass
class TargetMetrics:
    """The target's own metrics for one trial."""

    watched: Collection[str]
    requests: int | None
    """The requests sent between the two readings, including the warm-up's, if that is known."""
    metrics: dict[str, float] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def add_annotations(
        self, before: Mapping[str, Annotation], after: Mapping[str, Annotation], keep: Sequence[str]
    ) -> None:
        for name in self._chosen("annotations", after, keep, self._subjects):
            if not (now := after.get(name)):
                continue
            was = before.get(name)
            calls = now.calls - (was.calls if was else 0)
            total = max(0, now.total_ns - (was.total_ns if was else 0))
            if calls < 0:
                self._counter_fell("annotations", name)
                continue
            self._add(name, "total_time", total)
            self._add(name, "average_time", total, calls)
            self._add(name, "per_request", calls, self.requests)
            self._add(name, "time_per_request", total, self.requests)

    def add_scrapes(
        self, before: Scrape, during: Sequence[Scrape], after: Scrape, keep: Sequence[str]
    ) -> None:
        named = [*self._subjects, *(each for each in keep if "{" in each)]
        for name in self._chosen("metrics", after, keep, named):
            selector = Selector.of(name)
            if not selector or not (family := after.get(selector.name)):
                continue
            last_word = selector.name.removesuffix("_total").rpartition("_")[2]
            unit, scale = _UNITS.get(last_word, ("", 1.0))
            if family.kind == "gauge":
                readings = [each for each in during if selector.name in each] or [after]
                level = fmean(each[selector.name].sums(selector)[0] for each in readings)
                self._add(name, _joined("gauge", unit), scale * level)
                continue
            # A counter may not exist until it is first incremented.
            was = before.get(selector.name, Family(family.kind)).sums(selector)
            total, count = (new - old for new, old in zip(family.sums(selector), was, strict=True))
            if (total if family.kind == "counter" else count) < 0:
                self._counter_fell("metrics", name)
            elif family.kind == "counter":
                self._add(name, _joined(unit, "per_request"), scale * total, self.requests)
            else:
                self._add(name, _joined("average", unit), scale * total, count)
                self._add(name, "per_request", count, self.requests)

    def added_to(self, trial: Trial) -> tuple[Trial, list[Problem]]:
        return trial.model_copy(update={"metrics": trial.metrics | self.metrics}), self.problems

    def warn(self, key: str, code: str, what: str) -> None:
        message = f"target.{key}: {what.rstrip('.')}."
        self.problems.append(Problem(code=f"{key}_{code}", message=message, invalidates=False))

    @property
    def _subjects(self) -> list[str]:
        own = (name for name in self.watched if metric_named(name).source == "target")
        return [split_name(name)[0] for name in own]

    def _chosen(
        self, key: str, found: Iterable[str], keep: Sequence[str], named: Iterable[str]
    ) -> list[str]:
        """The names in `named`, then those that match `keep`, sorted so that every trial agrees."""
        globs = [each.replace("[", "[[]").replace("?", "[?]") for each in keep]
        kept = sorted(name for name in found if any(fnmatchcase(name, each) for each in globs))
        if len(kept) > MAX_KEPT:
            what = f"of {len(kept):,} names, only the first {MAX_KEPT} and those watched are kept"
            self.warn(key, "too_many", f"{what}. Choose among them with keep")
        return list(dict.fromkeys([*named, *kept[:MAX_KEPT]]))

    def _counter_fell(self, key: str, name: str) -> None:
        cause = "It was reset, or another of the target's processes answered"
        self.warn(key, "went_back", f"{as_subject(name)} fell, and is left out. {cause}")

    def _add(self, name: str, plain: str, amount: float, per: float | None = 1) -> None:
        if per and abs(amount / per) <= limits.MAX_VALUE:
            lower, higher = (f"{as_subject(name)}.{way}{plain}" for way in ("", "higher:"))
            self.metrics[higher if higher in self.watched else lower] = amount / per


def _joined(*words: str) -> str:
    return "_".join(filter(None, words))
