"""Gathers a reader's results, and holds every reader to the same rules."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

from tailwatch.formats import limits
from tailwatch.formats.model import FormatError, Imported, Quantity, Recorded, Result


def clean_name(name: str) -> str:
    """One printable line. A long one ends in a hash, so that it stays distinct."""
    if not name.isprintable():
        name = "".join(each if each.isprintable() else " " for each in name)
    name = unicodedata.normalize("NFC", " ".join(name.split())) or "unnamed"
    if len(name) <= limits.MAX_NAME:
        return name
    return f"{name[: limits.MAX_NAME - 9]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class Collector:
    def __init__(self) -> None:
        self._results: list[Result] = []
        self._uses: Counter[str] = Counter()
        self._warnings: dict[str, None] = {}
        self._failed: dict[str, str] = {}

    def add(
        self,
        name: str,
        metrics: Mapping[str, Quantity],
        latency: str | None = None,
        samples: Sequence[float] = (),
        commit: Recorded | None = None,
    ) -> None:
        self.expect(len(self._results) + 1, history=commit is not None)
        name = clean_name(name) if commit else self._unused(clean_name(name))
        if len(metrics) > limits.MAX_METRICS:
            raise FormatError(f"{name} has over {limits.MAX_METRICS} metrics, the limit")
        if "\ufffd" in name:
            self.warn("Some names are not UTF-8, and have \ufffd in place of a character.")
        kept = {}
        for metric, quantity in metrics.items():
            # A series' name is split at its last dot.
            metric = clean_name(metric).replace(".", "_")
            if abs(quantity.value) <= limits.MAX_VALUE:
                kept[metric] = quantity
            else:
                self.warn(f"{metric} of {name} is {quantity.value}, and is left out.")
        if kept:
            self._results.append(Result(name, kept, latency, list(samples), commit))

    def expect(self, count: int, history: bool = False) -> None:
        """Lets a reader refuse before it has done the work."""
        limit = limits.MAX_HISTORY_VALUES if history else limits.MAX_RESULTS
        if count > limit:
            raise FormatError(f"it holds over {limit:,} results, the limit")

    def warn(self, message: str) -> None:
        self._warnings[message] = None

    def fail(self, name: str, reason: str) -> None:
        name, reason = clean_name(name), clean_name(reason).rstrip(".")
        if name not in self._failed:
            self.expect(len(self._failed) + 1)
            self._failed[name] = reason
            self.warn(f"{name} failed, and is left out: {reason}.")

    def finish(self, format: str) -> Imported:
        warnings = list(self._warnings)
        if not self._results:
            raise FormatError(" ".join([f"this {format} output holds no results.", *warnings[:3]]))
        if (more := len(warnings) - limits.MAX_WARNINGS) > 0:
            warnings[limits.MAX_WARNINGS :] = [f"There are {more:,} more warnings."]
        return Imported(format, self._results, warnings, self._failed)

    def _unused(self, name: str) -> str:
        self._uses[name] += 1
        if self._uses[name] == 1:
            return name
        self.warn(f"Several results are named {name}. The later ones are numbered.")
        return self._unused(clean_name(f"{name} #{self._uses[name]}"))
