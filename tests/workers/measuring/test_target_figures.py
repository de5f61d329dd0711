"""A target's Prometheus endpoint and its annotations, in real trials."""

import sys
from pathlib import Path

import pytest

from support.benches import SERVE, bench_with, measure, source_in, spec_with, this_machine
from support.repos import Repo
from tailwatch.adapters.git.repository import Repository
from tailwatch_cli.annotations import tailwatch_perf
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.comparison import measure_rounds, summarize
from tailwatch_workers.measuring.rounds.measurer import Measurer
from tailwatch_workers.measuring.rounds.pairing import PairingChoice

FILES = {
    "server.py": (Path(__file__).parents[2] / "support" / "telling_server.py").read_text(),
    "tailwatch_perf.py": Path(tailwatch_perf.__file__).read_text(),
    "queries": "3",
}
TARGET = {
    "start": f"exec {sys.executable} server.py $PORT $PORT_ADMIN",
    "ports": "admin",
    "ready": "/ready",
}
# The warm-up is as long as the window, so leaving its requests out would double every count.
SCENARIO = {"load": {"rps": 100, "connections": 2}, "warmup": "150ms", "duration": "150ms"}


@pytest.fixture
def hosts(tmp_path):
    with this_machine(tmp_path) as hosts:
        yield hosts


def spec(scenario=None, **target):
    return spec_with(SCENARIO | (scenario or {}), target=TARGET | target)


def measured(hosts, tmp_path, scenario=None, **target):
    result, _ = measure(hosts, source_in(tmp_path / "repo", spec(scenario, **target), FILES))
    return {each.metric: each.value for each in result.values}, result


def test_scraped_and_printed_figures_become_metrics(hosts, tmp_path):
    metrics = {"port": "admin", "keep": ["*", 'queries_total{table="users"}']}
    found, result = measured(hosts, tmp_path, metrics=metrics, annotations=True)
    expected = {
        "queries_total.per_request": 3,
        'queries_total{table="users"}.per_request': 1,
        "wait_seconds.average_time": 250e6,
        "wait_seconds.per_request": 1,
        "pool_bytes.gauge_bytes": 4096,
        "db/query.average_time": 7000,
        "db/query.per_request": 3,
        "db/query.time_per_request": 21_000,
        "start.total_time": 9e6,
    }
    assert {name: found.get(name) for name in expected} == pytest.approx(expected, rel=0.1)
    assert not [each for each in result.warnings if "target." in each]
    assert not [name for name in found if "_created" in name or "_bucket" in name]


def test_each_window_of_a_soak_has_its_own_figures_and_gauges_are_read_under_load(hosts, tmp_path):
    scenario = {"soak": "2s", "duration": "1s", "load": {"rps": 50, "connections": 4}}
    source = source_in(
        tmp_path / "repo", spec(scenario, metrics={"every": "200ms"}, annotations="/perf"), FILES
    )
    windows = [each.trials["head"].metrics for each in measure(hosts, source)[1]]
    assert [each["db/query.per_request"] for each in windows] == pytest.approx([3, 3], rel=0.1)
    assert [each["start.total_time"] for each in windows] == [0, 0]
    # After the load only the scrape itself is connected.
    assert max(each["clients.gauge"] for each in windows) > 2


def test_an_extra_query_is_a_regression_in_sliced_rounds(hosts, tmp_path):
    watch = {"queries_total.per_request": "20%", "db/query.time_per_request": "20%"}
    watch |= {"wait_seconds.average": "5%"}
    both = spec({"watch": watch, "pairing": "sliced"}, metrics=True, annotations=True)
    repo = Repo(tmp_path / "repo")
    commits = {"base": repo.commit("One", FILES), "head": repo.commit("Two", {"queries": "6"})}
    repository, bench = Repository.containing(repo.path), Measurer(hosts, print, seed=1)
    bench.install({side: Source(repository, sha, both) for side, sha in commits.items()})
    # The counts are the same in every round, so one stands for as many as a verdict needs.
    plan = Plan(scenarios=both.scenarios, rounds=1)
    rounds = list(measure_rounds(bench, plan, []))[-1:] * 12
    result = summarize(plan, commits["base"], commits["head"], rounds)
    changes = {each.metric: each.change for each in result.regressions}
    doubled = {"queries_total.per_request": 1, "db/query.time_per_request": 1}
    assert rounds[0].pairing == "sliced" and changes == pytest.approx(doubled, abs=0.3)
    (mistyped,) = (each for each in result.metrics if each.verdict == "inconclusive")
    assert "Of wait_seconds there are: average_time, per_request." in mistyped.note


@pytest.mark.parametrize(
    ("metrics", "annotations", "causes"),
    [
        ("/nowhere", "/ready", ["error: 404", "holds no PERF_DUMP table"]),
        ("/ready", "/huge", ["line 1 is not in Prometheus's text format: '<html>'", "over 8 MiB"]),
    ],
)
def test_figures_that_cannot_be_read_are_a_warning(hosts, tmp_path, metrics, annotations, causes):
    found, result = measured(hosts, tmp_path, metrics=metrics, annotations=annotations)
    warnings = [each for each in result.warnings if "cannot be read" in each]
    assert [cause in each for cause, each in zip(causes, warnings, strict=True)] == [True, True]
    assert found["requests"] and not result.error


def test_a_target_that_prints_nothing_as_it_stops_is_named(hosts, tmp_path):
    silent = spec_with(target={"start": SERVE, "annotations": True})
    bench = bench_with(hosts, source_in(tmp_path / "repo", silent))
    (found,) = bench.rounds("steady", silent.scenarios["steady"], PairingChoice("sequential"))
    assert any("its output, once it had stopped, cannot be" in p.message for p in found.problems)
