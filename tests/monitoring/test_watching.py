"""Live figures, from the generators' files and the target's host."""

import json
import threading

import pytest

from support.benches import SERVE, bench_with, source_in, spec_with, this_machine
from support.generator import load, run
from support.lab import lab
from support.scripted import Http1Server
from tailwatch.core.quantities import MILLISECOND
from tailwatch_workers.measuring.common.context import Dependencies
from tailwatch_workers.measuring.load import live_metrics
from tailwatch_workers.measuring.load.generator import Generator, Schedule
from tailwatch_workers.measuring.rounds.measurer import Measurer
from tailwatch_workers.measuring.rounds.pairing import PairingChoice


def test_the_generator_adds_each_second_to_the_file(tmp_path):
    path = tmp_path / "seconds"
    path.write_text('"earlier"\n')
    with Http1Server() as server:
        side = load(server.url, "--rps 20 --duration 1.2s --seconds-file", path)
        refused = run("--seconds-file", tmp_path / "absent/seconds", server.url)
    lines = list(map(json.loads, path.read_text().splitlines()))
    assert lines == ["earlier", *(each | {"side": 0} for each in side.figures["seconds"])]
    assert len(lines) == 3
    assert refused.returncode
    assert "cannot open --seconds-file" in refused.stderr


def test_remote_hosts_show_each_side_while_the_trial_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(live_metrics, "POLL_EVERY_NS", 300 * MILLISECOND)
    scenario = {"load": {"rps": 200, "connections": 4}, "duration": "2500ms"}
    sources = {
        side: source_in(
            tmp_path / side,
            spec_with(scenario, target={"start": start, "ready": "tcp"}),
            {side: ""},
        )
        for side, start in (("base", SERVE), ("head", f"{SERVE} --status 503"))
    }
    measuring, midway = threading.current_thread(), {"base": [], "head": []}

    def live(name, side, figures):
        if name == "steady" and threading.current_thread() is not measuring:
            midway[side].append(figures)

    (tmp_path / "lab").mkdir()
    with lab(tmp_path / "lab") as lease, lease.connect() as hosts:
        bench = Measurer(hosts, print, Dependencies(live=live), seed=1)
        bench.install(sources)
        sliced = PairingChoice("sliced", slice_ns=50 * MILLISECOND)
        bench.rounds("steady", sources["head"].spec.scenarios["steady"], sliced)
    for side, seen in midway.items():
        answered = [each for each in seen if each.replies_per_second]
        assert answered
        assert all(each.p99_ns >= each.p50_ns > 0 for each in answered)
        assert {each.errors_per_second > 0 for each in answered} == {side == "head"}
        assert any(each.cpu_cores and each.rss_bytes for each in seen)


def test_a_short_trial_is_left_alone_and_shown_when_it_has_ended(tmp_path, monkeypatch):
    monkeypatch.delattr(live_metrics.LivePoller, "showing")
    source, seen = source_in(tmp_path / "repo", spec_with()), []
    with this_machine(tmp_path) as hosts:
        bench = bench_with(hosts, source, live=lambda *told: seen.append(told))
        (measured,) = bench.rounds(
            "steady", source.spec.scenarios["steady"], PairingChoice("sequential")
        )
    (name, side, figures), trial = seen[-1], measured.trials["head"]
    assert (name, side, len(seen)) == ("steady", "head", measured.attempts)
    assert figures.replies_per_second == pytest.approx(trial.metrics["throughput"])
    assert (figures.p50_ns, figures.rss_bytes) == (trial.metrics.get("p50"), trial.metrics["rss"])


def test_rates_add_up_over_loads_and_half_a_line_waits_for_its_rest(tmp_path):
    def line(second, completed, p99):
        figures = {"completed": completed, "errors": 1, "p50_ns": 1, "p99_ns": p99}
        return json.dumps({"side": 0, "second": second} | figures) + "\n"

    scenario = spec_with({"duration": "2500ms"}).scenarios["steady"]
    with this_machine(tmp_path) as hosts:
        senders = [Generator(hosts.target, n, scenario.load[0], 0, 1, [0], False) for n in (0, 1)]
        watcher = live_metrics.LivePoller(
            hosts.target, [None], senders, Schedule(scenario, [], None, 1)
        )

        def poll(*texts):
            for sender, text in zip(senders, texts, strict=True):
                sender.host.write(sender.seconds_path, text.encode())
            (figures,) = watcher.poll()
            return figures.replies_per_second, figures.errors_per_second, figures.p99_ns

        first = line(0, 100, 5) + line(1, 300, 9) + line(2, 50, 3)
        second = line(0, 10, 7) + line(1, 30, 2)
        assert poll("", "") == (None, None, None)
        assert poll(first[:-9], second[:-9]) == (200 + 10, 2, 9)
        assert poll(first, second) == (100 + 30, 3, 3)
        first, second = first + line(0, 70, 4), second + line(0, 20, 6)
        assert poll(first, "") == (None, None, None)
        assert poll(first, second) == (70 + 20, 2, 6)
