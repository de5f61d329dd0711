"""What `go test -bench` prints, with or without -json."""

import re
from collections import Counter

from tailwatch.formats import figures
from tailwatch.formats.collector import Collector
from tailwatch.formats.documents import Document
from tailwatch.formats.figures import Metrics
from tailwatch.formats.model import Quantity
from tailwatch.formats.source import Reader, truncated

_NAME = r"Benchmark(?![a-z])\S*+"
_VALUE = r"(?:[-+]?\d++(?:\.\d++)?(?:e[-+]?\d++)?|NaN|[-+]Inf)"
_FIGURES = re.compile(rf"\d++((?:\s++{_VALUE}\s++\S++)++)", re.ASCII)
_MARK = re.compile(
    rf"^ *+(?:goarch: \w++ *$|--- FAIL: {_NAME}|{_NAME}[ \t]++\d++[ \t]++{_VALUE} [^\s/]++/op)",
    re.M,
)
_NAMED = re.compile(rf"({_NAME})\s*+(.*)")
_FAILED = re.compile(rf"--- FAIL: ({_NAME})")
_LOGGED = re.compile(r"\S+\.go:\d+: (.+)")
_END = re.compile(r"(?:PASS|FAIL)$|(?:ok|FAIL)\s++\S++\s++(?:[\d.]+s|\(cached\)|\[)")
_PROCESSORS = re.compile(r"-(?:[2-9]|[1-9]\d|[1-5]\d\d)$")

Key = tuple[str, str]
"""A package, and a benchmark in it."""


def _is_event(document: Document) -> bool:
    return document.get("Action") == "output" and isinstance(document.get("Output"), str)


def _text_of(events: list[Document]) -> str:
    """An event may hold part of a line, and packages take turns."""
    packages: dict[str, list[str]] = {}
    for event in events:
        packages.setdefault(str(event.get("Package")), []).append(event["Output"])
    return "".join("".join(parts) for parts in packages.values())


def _read(text: str, out: Collector) -> None:
    runs: dict[Key, list[Metrics]] = {}
    failures: dict[Key, str] = {}
    package, waiting, last, unfinished = "", "", "", False
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        rest = line
        if line.startswith(("goos: ", "goarch: ")):
            unfinished = True
        elif line.startswith("pkg: "):
            package = line[5:]
        elif _END.match(line):
            unfinished, waiting = False, ""
        elif failed := _FAILED.search(line):
            # With -v or -json, the reason comes first.
            said = _LOGGED.match(after) or _LOGGED.match(before)
            failures[package, failed[1]], waiting = said[1] if said else "it called Fail", ""
        elif line.startswith(("panic: ", "fatal error: ")):
            failures[package, waiting or "The run"], waiting = line, ""
        elif named := _NAMED.match(line):
            # What a benchmark prints comes between its name and its figures.
            waiting, rest = named.groups()
            if rest.startswith(("panic: ", "fatal error: ")):
                failures[package, waiting], waiting = rest, ""
        if waiting and (found := _FIGURES.fullmatch(rest)):
            runs.setdefault((package, waiting), []).append(_metrics(found[1].split()))
            out.expect(len(runs))
            waiting, last = "", line
    if unfinished:
        raise truncated("there is no PASS, FAIL or ok after the last benchmark")
    cut_unit = last == lines[-1] and "/" not in last.split()[-1] and not text.endswith("\n")
    if cut_unit or (waiting and waiting in lines[-1]):
        raise truncated("the last benchmark's line is not whole")
    _add(runs, failures, out)


def _add(runs: dict[Key, list[Metrics]], failures: dict[Key, str], out: Collector) -> None:
    # The suffix is GOMAXPROCS only if all have it: at 1 there is none, and -cpu gives several.
    suffixes = {found[0] if (found := _PROCESSORS.search(name)) else "" for _, name in runs}
    suffix = suffixes.pop() if len(suffixes) == 1 else ""
    failed = {
        (package, name.removesuffix(suffix)): why for (package, name), why in failures.items()
    }
    passed = {(package, name.removesuffix(suffix)): each for (package, name), each in runs.items()}
    uses = Counter(name for _, name in passed.keys() | failed.keys())
    for package, name in passed | failed:
        shown = f"{package}/{name}" if uses[name] > 1 else name
        if (package, name) in failed:
            out.fail(shown, failed[package, name])
        else:
            figures.add_repetitions(out, shown, passed[package, name])


def metric_in(unit: str, value: float) -> Metrics:
    match unit:
        case "ns/op":
            return {"time": figures.time(value)}
        case "B/op":
            return {"allocated": Quantity(value, "bytes", False)}
        case "allocs/op":
            return {"allocations": figures.count(value)}
        case "MB/s":
            return {"bandwidth": figures.bandwidth(value * 1e6)}
    return figures.counter(unit, value, unit)


def _metrics(words: list[str]) -> Metrics:
    metrics: Metrics = {}
    for value, unit in zip(words[::2], words[1::2], strict=False):
        if re.fullmatch(_VALUE, value):
            metrics |= metric_in(unit, float(value))
    return metrics


EVENTS = Reader(
    "go-test",
    lambda source: _MARK.search(_text_of(list(filter(_is_event, source.json.found)))),
    lambda source, out: _read(_text_of(source.documents(_is_event)), out),
)
TEXT = Reader(
    "go-test", lambda source: _MARK.search(source.text), lambda source, out: _read(source.text, out)
)
