import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch.core.metrics.definitions import METRICS
from tailwatch.core.spec.file.document import SpecError
from tailwatch.core.spec.file.reader import parse_spec
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.spec.watch import Watch

SMALLEST = """\
build: make server
target:
  start: ./server $PORT
  ready: /
scenarios:
  steady:
    load:
      - {rps: 2000, connections: 4, path: /}
    warmup: 200ms
    duration: 1s
    watch: {p50: 3%}
"""


def scenario(old="", new=""):
    assert old in SMALLEST
    return parse_spec(SMALLEST.replace(old, new).encode()).scenarios["steady"]


def error_of(text):
    with pytest.raises(SpecError) as raised:
        parse_spec(text if isinstance(text, bytes) else text.encode())
    return str(raised.value)


def test_the_smallest_spec_takes_its_defaults():
    spec = parse_spec(SMALLEST.encode())
    steady = spec.scenarios["steady"]
    assert (spec.version, spec.build.run, spec.target.start) == (1, "make server", "./server $PORT")
    assert (steady.warmup, steady.duration, steady.pairing) == (200e6, 1e9, "auto")
    assert (steady.load[0].rps, steady.load[0].loop) == (2000, "closed")
    assert steady.watch.rules()["p50"].threshold == 0.03


@pytest.mark.parametrize(
    "saved",
    [
        SMALLEST.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + SMALLEST.encode(),
        SMALLEST.replace("\n", "\r\n").encode("utf-16"),
        f"---\n# A comment\n{SMALLEST}...\n".encode(),
        SMALLEST.replace("- {rps", "{rps").encode(),
        SMALLEST.replace("make server", "[make server]").encode(),
    ],
)
def test_ways_of_saving_it_mean_the_same(saved):
    assert parse_spec(saved) == parse_spec(SMALLEST.encode())


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("10s", 10), ("10 s", 10), ("1m30s", 90), ("1 min 30 s", 90), ("1.5S", 1.5), (".25s", 0.25)],
)
def test_durations(typed, seconds):
    assert scenario("1s", typed).duration == seconds * 1e9


@pytest.mark.parametrize("typed", ["15k", "15 K", "15000", "15_000", "'15,000'", "0.015M"])
def test_rates(typed):
    assert scenario("2000", typed).rate == 15_000


@pytest.mark.parametrize("typed", ["2.5%", "2.5 %", "2.5\u00a0%", "{threshold: 2.5%}"])
def test_thresholds(typed):
    assert scenario("3%", typed).watch.rules()["p50"].threshold == 0.025


def test_limits_are_in_each_metrics_unit():
    limits = "p99: {max: 2ms}, rss: {max: 64MiB}, throughput: {min: 1k}, error_rate: {max: 1%}"
    rules = scenario("p50: 3%", limits).watch.rules()
    assert [rules[name].maximum for name in ("p99", "rss", "error_rate")] == [2e6, 2**26, 0.01]
    assert (rules["throughput"].minimum, rules["throughput"].higher_is_better) == (1000, True)


def test_anchors_and_merges():
    spec = parse_spec(b"""
x-common: &common {duration: 2s, warmup: 1s, load: &load [{rps: 5}]}
target: {start: ./server}
scenarios:
  a: {<<: *common, duration: 3s}
  b: {load: *load}
""")
    assert (spec.scenarios["a"].duration, spec.scenarios["a"].warmup) == (3e9, 1e9)
    assert spec.scenarios["b"].rate == 5


def test_text_that_yaml_would_convert_stays_as_typed():
    headers = scenario("path: /", "headers: {A: no, B: 007, C: 1:30, D: 1.10}").load[0].headers
    assert headers == {"A": "no", "B": "007", "C": "1:30", "D": "1.10"}


def test_the_default_duration_is_long_enough_for_the_watched_tail():
    assert scenario("    duration: 1s\n    watch: {p50", "    watch: {p999").duration == 10e9


def test_a_flat_out_load_watches_throughput_by_default():
    spec = parse_spec(b"target: {start: x}\nscenarios: {flat: {load: {rps: max}}}")
    assert list(spec.scenarios["flat"].watch.rules()) == ["throughput"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "duration",
            "durtion",
            "10: scenarios.steady.durtion: unknown key; did you mean 'duration'",
        ),
        (
            "connections",
            "conns",
            "8: scenarios.steady.load[0].conns: unknown key; did you mean 'conn",
        ),
        ("p50", "P_50", "11: scenarios.steady.watch.P_50: unknown key; did you mean 'p50'"),
        ("target", "targets", "2: targets: unknown key; did you mean 'target'"),
        ("  start: ./server $PORT\n", "", "2: target.start: is required"),
        ("1s", "10", "10: scenarios.steady.duration: '10' is not a duration with a unit"),
        ("1s", "1ms", "10: scenarios.steady.duration: must be at least 10 ms"),
        ("3%", "0.03", "11: scenarios.steady.watch.p50: '0.03' is not a percentage"),
        ("3%", "'2,5%'", "11: scenarios.steady.watch.p50: '2,5%' is not a percentage"),
        ("3%", "", "11: scenarios.steady.watch.p50: give a threshold"),
        ("2000", "-5", "8: scenarios.steady.load[0].rps: '-5' is not a number"),
        ("path: /", 'headers: {A: "x\\r\\nB: y"}', "8: scenarios.steady.load[0].headers.A: "),
        ("warmup", "duration", "10: duration: already given on line 9"),
        ("  ready", "\tready", "4: YAML does not allow a tab here"),
        ("build", "version: 2\nbuild", "1: version: this Tailwatch reads version 1, not 2"),
    ],
)
def test_an_error_names_the_file_line_and_key(old, new, message):
    assert f"tailwatch.yml:{message}" in error_of(SMALLEST.replace(old, new, 1))


def test_limits_on_size_depth_and_expansion():
    bomb = "x-0: &a0 [x]\n" + "".join(
        f"x-{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
    )
    assert "anchors expand" in error_of(bomb)
    assert "anchors expand" in error_of("x-a: &a {<<: *a}")
    assert "nested over 20 deep" in error_of("[" * 100_000)
    assert "larger than the limit of 256 KiB" in error_of("#" * 300_000)
    assert "tailwatch.yml:2: not UTF-8" in error_of(b"a: b\nc: caf\xe9")
    assert "expected a mapping" in error_of("")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.integers(0, len(SMALLEST)),
    st.integers(0, 12),
    st.text("{}[]:,-&*!|>'\"%\n 0.ak", max_size=5),
)
def test_any_typo_gives_a_spec_or_an_error_with_a_line(start, length, typo):
    try:
        spec = parse_spec((SMALLEST[:start] + typo + SMALLEST[start + length :]).encode())
    except SpecError as error:
        assert str(error).split(":")[1].isdigit()
    else:
        assert spec.scenarios


def test_a_frozen_scenario_reads_back_the_same():
    original = scenario("p50: 3%", "p50: 3%, p99: {max: 2ms}")
    assert (
        Scenario.model_validate(original.model_dump(mode="json")).model_dump()
        == original.model_dump()
    )


def test_the_workload_hash_follows_the_work_alone():
    same = scenario().workload_hash()
    assert scenario("3%", "9%").workload_hash() == same
    assert scenario("path: /", "method: GET").workload_hash() == same
    assert scenario("2000", "2001").workload_hash() != same


def test_every_metric_can_be_watched():
    assert list(Watch.model_validate(dict.fromkeys(METRICS, "5%")).rules()) == list(METRICS)
