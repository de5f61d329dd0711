"""Collects a target's own figures, over HTTP or from what it printed when it stopped.

Figures that cannot be read cause only a warning. The trial still counts, without those metrics.
"""

import io
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from tailwatch.core.formats.common import annotations
from tailwatch.core.formats.common.model import FormatError
from tailwatch.core.formats.common.source import Source
from tailwatch.core.formats.prometheus import families_in
from tailwatch.core.quantities import SECOND
from tailwatch.core.results.rounds import Problem, Trial
from tailwatch.core.results.tally import Tally
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.spec.target_metrics import Annotations
from tailwatch_workers.hosts.channel import HostError, printable
from tailwatch_workers.measuring.targets.lifecycle import RunningTarget
from tailwatch_workers.measuring.targets.metrics import TargetMetrics
from tailwatch_workers.measuring.targets.processes import TargetProcess

MAX_BYTES = 8 * 2**20
MAX_READINGS_UNDER_LOAD = 10

# The certificate is the lease's own, so it is not verified. Redirects are not followed.
_GET = f"""
command -v curl >/dev/null || {{ echo no curl; exit; }}
curl -q --silent --show-error --fail --globoff --noproxy '*' --insecure --max-time 10 \\
  --header 'Accept: text/plain;version=0.0.4,*/*;q=0.1' --write-out '%{{stderr}}%{{http_code}}' \\
  --url "$2" | head -c {MAX_BYTES + 1} >"$1"
"""
_TAIL = f'tail -c {MAX_BYTES} "$2" >"$1"'


@dataclass
class _Page:
    """One URL path of the target, and its responses so far in this window."""

    target: TargetProcess
    where: Annotations
    bodies: list[bytes] = field(default_factory=list)
    trouble: str = ""

    def fetch(self) -> None:
        if self.trouble:
            return
        listener, port = self.target.listener, self.where.port
        tls = self.target.installed.source.spec.target.tls and not port
        host, path = listener.host, listener.host.dir / "scraped"
        url = f"{listener.origin(port, tls=tls)}{self.where.path}"
        said = host.shell("scrape", _GET, path, url)
        if said == "no curl":
            raise HostError(
                f"{host.name} needs curl to read the target's own metrics.", "unsuitable"
            )
        body = host.read(path, MAX_BYTES + 1)
        if len(body) > MAX_BYTES:
            self.trouble = f"its response is over {MAX_BYTES // 2**20} MiB, the limit"
        elif said != "200":
            self.trouble = f"its status was {said}" if said.isdecimal() else said.partition("\n")[0]
        self.bodies.append(body)

    def texts(self) -> list[str]:
        if self.trouble:
            raise FormatError(self.trouble)
        redact = self.target.listener.host.redact
        return [redact(each.decode("utf-8-sig", errors="replace")) for each in self.bodies]


class Scraper:
    """Scrapes one side before and after one window, so that it does not disturb the load."""

    def __init__(self, target: RunningTarget, scenario: Scenario) -> None:
        self._scenario = scenario
        self._pages: dict[str, _Page] = {}
        self._every: int | None = None
        if isinstance(process := target.endpoint, TargetProcess):
            spec = process.installed.source.spec.target
            for key, where in (("metrics", spec.metrics), ("annotations", spec.annotations)):
                if where and where.path:
                    self._pages[key] = _Page(process, where)
            self._every = spec.metrics.every if spec.metrics else None

    def fetch(self) -> None:
        for page in self._pages.values():
            page.fetch()

    def fetch_gauges(self) -> None:
        self._pages["metrics"].fetch()

    def shares_of_the_window(self) -> list[float]:
        """When to read gauges under load: at the middle of each of a few equal intervals."""
        if not self._every or self._scenario.capacity:
            return []
        count = min(math.ceil(self._scenario.duration / self._every), MAX_READINGS_UNDER_LOAD)
        return [(index + 0.5) / count for index in range(count)]

    def complete(self, trial: Trial) -> tuple[Trial, list[Problem]]:
        """Scrape once more after the load has ended, and add the metrics to the trial."""
        self.fetch()
        # A capacity search reports only its best step, so the total of its requests is unknown.
        sent = None if self._scenario.capacity else requests_sent(trial)
        found = TargetMetrics(self._scenario.watch.root, sent)
        if page := self._pages.get("metrics"):
            with _warning_on_error(found, "metrics", page.where.path):
                before, *during, after = map(families_in, page.texts())
                if not after:
                    raise FormatError("it has no samples")
                found.add_scrapes(before, during, after, page.where.keep)
        if page := self._pages.get("annotations"):
            with _warning_on_error(found, "annotations", page.where.path):
                first, last = map(_dumps_in, page.texts())
                if not {each.process for each in first} <= {each.process for each in last}:
                    raise FormatError("another process answered after the load than before it")
                totals = (annotations.by_name(first), annotations.by_name(last))
                found.add_annotations(*totals, page.where.keep)
        return found.added_to(trial)


def scrape_under_load(scrapers: Sequence[Scraper], opens: int, closes: int) -> None:
    """Read gauges during the window. `opens` and `closes` are on our own clock."""
    due = [(share, each) for each in scrapers for share in each.shares_of_the_window()]
    for share, scraper in sorted(due, key=lambda each: each[0]):
        time.sleep(max(0, opens + share * (closes - opens) - time.time_ns()) / SECOND)
        if time.time_ns() < closes:
            scraper.fetch_gauges()


def with_printed_annotations(
    trial: Trial, stopped: RunningTarget, scenario: Scenario, sent: int
) -> tuple[Trial, list[Problem]]:
    """Add the annotations printed at exit. They cover the whole start, with `sent` requests."""
    process = stopped.endpoint
    where = process.installed.source.spec.target.annotations
    if not isinstance(process, TargetProcess) or not where or where.path:
        return trial, []
    host = process.listener.host
    path = host.dir / "scraped"
    host.shell("scrape", _TAIL, path, host.log_path(process.installed.name))
    text = host.redact(host.read(path, MAX_BYTES).decode(errors="replace"))
    # Another tool's warm-up is a separate run, whose requests are not counted.
    has_uncounted = scenario.fixed_warmup >= SECOND and any(load.tool for load in scenario.load)
    found = TargetMetrics(scenario.watch.root, None if has_uncounted or scenario.capacity else sent)
    with _warning_on_error(found, "annotations", "its output, once it had stopped,"):
        found.add_annotations({}, annotations.by_name(_dumps_in(text)), where.keep)
    return found.added_to(trial)


def _dumps_in(text: str) -> list[annotations.Dump]:
    source = Source(io.BytesIO(text.encode()), "annotations")
    source.load()
    if '"perf_dump"' in source.text and (documents := source.documents(annotations.is_dump)):
        return annotations.dumps_in_json(documents)
    if annotations.HEADER.search(source.text):
        return [annotations.last_table(source.text)]
    raise FormatError("it holds no PERF_DUMP table and no whole dump in JSON")


def requests_sent(trial: Trial) -> int:
    """The requests of a trial, including those of the warm-up just before its window."""
    loads = [each for each in trial.loads if each["kind"] == "requests"]
    warmup: int = sum(each.get("warmup_sent", 0) for each in loads)
    return Tally(loads).count("sent") + warmup


@contextmanager
def _warning_on_error(found: TargetMetrics, key: str, source: str | None) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        found.warn(key, "unread", f"{source} cannot be read: {printable(str(error))[:300]}")
