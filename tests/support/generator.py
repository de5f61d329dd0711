"""Runs `tailwatch-load` and reads its report."""

import json
import os
import subprocess

import pytest
from hdrh.histogram import HdrHistogram

from tailwatch.core.resources import binary

MS = 1_000_000


class Side:
    """One side's figures. Counts are attributes, and a counter that is absent is zero."""

    def __init__(self, figures, report):
        self.figures, self.report = figures, report
        self.__dict__.update(figures["counts"])
        assert self.planned == self.sent + self.unsent
        assert self.sent == self.completed + self.failed + self.timed_out + self.unfinished
        assert self.samples("request_to_response") == self.sent - self.failed

    def __getitem__(self, counter):
        return self.figures["counters"].get(counter, 0)

    def histogram(self, name):
        encoded = self.figures["histograms"].get(name)
        return HdrHistogram.decode(encoded) if encoded else None

    def samples(self, name):
        histogram = self.histogram(name)
        return histogram.get_total_count() if histogram else 0

    def percentile(self, percentile, name="request_to_response"):
        return self.histogram(name).get_value_at_percentile(percentile)

    @property
    def problems(self):
        return {problem["code"]: problem for problem in self.report["validity"]["problems"]}

    @property
    def valid(self):
        return self.report["validity"]["valid"]


def command(*arguments):
    """Sleeps rather than spins, to leave the cores to the servers. A later flag wins."""
    program = os.environ.get("TAILWATCH_TEST_LOAD") or binary("tailwatch-load")
    return [program, "--sequencer-idle-strategy", "sleep", *map(str, arguments)]


def run(*arguments, prefix=()):
    return subprocess.run(
        [*prefix, *command(*arguments)], capture_output=True, text=True, timeout=60
    )


def sides(output):
    report = json.loads(output)
    return [Side(figures, report) for figures in report["sides"]]


def load_sides(url, flags, *more, prefix=()):
    basics = ["--output-format", "tailwatch", "--no-default-failure-predicates"]
    result = run(*basics, *flags.split(), *more, *([url] if url else []), prefix=prefix)
    assert (result.returncode, result.stderr) == (0, "")
    return sides(result.stdout)


def load(url, flags, *more, prefix=()):
    """`flags` is split at spaces, and `more` is not."""
    return load_sides(url, flags, *more, prefix=prefix)[0]


def send(count, url, flags="", *more, prefix=()):
    """Sends exactly `count` requests, however long that takes, on one connection at a time."""
    stop = f"--termination-predicate upstream_rq_total:{count - 1}"
    flags = f"--rps max --duration 30 --connections 1 {stop} {flags}"
    side = load(url, flags, *more, prefix=prefix)
    assert side.sent == count, side.report["validity"]
    return side


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def in_namespaces(kinds, setup):
    """A prefix that runs a command in new namespaces, after the shell command `setup`."""
    prefix = ["unshare", "--map-root-user", *kinds, "sh", "-c", f'{setup} && exec "$@"', "sh"]
    trial = subprocess.run([*prefix, "true"], capture_output=True, text=True)
    if trial.returncode:
        unavailable(f"cannot make namespaces: {trial.stderr}")
    return prefix
