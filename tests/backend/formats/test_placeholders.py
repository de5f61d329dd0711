"""What a tool prints in place of a measurement, and what is in a file but is no result."""

import json

import pytest

from support.result_files import SAMPLES, assert_has, changed, imported, refusal, values
from tailwatch.apps.imports.content import content_of


@pytest.mark.parametrize(
    ("sample", "old", "new", "absent"),
    [
        ("wrk.txt", "6.18ms", "0.00us", "p99"),
        ("wrk.txt", "6.18ms", "1.00ms", "p99"),
        ("wrk.txt", "384.00us", "0.00us", "mean"),
        ("wrk2.txt", "640.00ms", "0.00us", "p99"),
        ("h2load.txt", "527us", "0us", "mean"),
        ("fortio.txt", "99% 0.0038", "99% 0", "p99"),
        ("vegeta.txt", "3.8ms", "0s", "p99"),
        ("vegeta.json", "3800000", "0", "p99"),
        ("oha.json", "0.0038", "0.0", "p99"),
        ("jmeter-aggregate.csv", "26,55", "26,0", "p99"),
        ("jmeter-aggregate.csv", "55,1,", "55,9223372036854775807,", "min"),
    ],
)
def test_a_placeholder_is_left_out_and_the_rest_is_kept(sample, old, new, absent):
    content, whole = changed(sample, old, new), values(SAMPLES[sample])["total"]
    found = values(content)["total"]
    assert absent in whole and absent not in found
    assert_has(found, max=whole["max"], throughput=whole["throughput"])
    assert any("are left out, because they are 0" in each for each in imported(content).warnings)


def test_nighthawks_percentile_with_no_duration_is_not_zero():
    output = json.loads(SAMPLES["nighthawk.json"])
    for statistic in output["results"][0]["statistics"]:
        statistic["percentiles"] = [{"percentile": 1}]
    assert_has(values(json.dumps(output))["total"], p50=None, p99=None, requests=20)


def test_jmeters_zero_is_under_a_millisecond():
    content = changed("jmeter-aggregate.csv", "9,8,18,26,55,1,", "9,0,18,26,55,0,")
    assert_has(values(content)["total"], min=0, p50=0, p99=55e6)


@pytest.mark.parametrize(
    ("sample", "keys"),
    [
        ("vegeta.json", {"status_codes": {"0": 200}, "success": 0, "throughput": 0}),
        ("fortio.json", {"RetCodes": {"-1": 20}}),
    ],
)
def test_the_time_to_be_refused_is_no_latency(sample, keys):
    found = values(json.dumps(json.loads(SAMPLES[sample]) | keys))["total"]
    assert_has(found, error_rate=1, p50=None, p99=None, mean=None)


def test_the_latencies_of_nothing_but_errors_are_not_stored():
    found = imported(changed("wrk.txt", "read\n", "read\n  Non-2xx or 3xx responses: 1419\n"))
    [result] = content_of(found).batches[""][0].results
    assert "error_rate" in result.metrics and not {"p99", "mean"} & result.metrics.keys()


def test_a_cpu_time_of_zero_is_no_measurement():
    entry = {"name": "a", "real_time": 5, "cpu_time": 0}
    assert values(json.dumps({"context": {}, "benchmarks": [entry]})) == {"a": {"time": 5}}


@pytest.mark.parametrize(("metric", "value", "unit"), [("p99", 0, "ms"), ("allocated", -1, "B")])
def test_a_placeholder_in_our_own_format_fails_the_benchmark(metric, value, unit):
    report = json.loads(SAMPLES["tailwatch.json"])
    report["results"][1]["metrics"][metric] = {"value": value, "unit": unit}
    assert metric in imported(json.dumps(report)).failed["encode"]


@pytest.mark.parametrize(
    ("sample", "row"),
    [
        ("hyperfine.csv", "Total,0.0275789677,0.0146,0.0226,0.0054,0,0.0163,0.0438"),
        ("hyperfine.csv", "Average,0.00919,,,,,,"),
        ("hyperfine.csv", ",0.0276,,,,,,"),
        ("hyperfine.csv", "Total,0.0276"),
        ("google-benchmark.csv", "Total,1511878,900,400,,,,,,,"),
        ("google-benchmark.csv", "Grand Total,,900,,,,,,,,"),
        ("jmeter.csv", "Total,900" + "," * 15),
        ("jmeter-aggregate.csv", "Total,2000,28,24,54,71,155,4,220,35%,100,138,19"),
    ],
)
def test_a_row_of_totals_is_no_result(sample, row):
    assert values(f"{SAMPLES[sample]}{row}\n") == values(SAMPLES[sample])


def test_a_benchmark_may_be_called_total():
    assert list(values(changed("hyperfine.csv", "sleep 0.01", "sum"))) == ["true", "false", "sum"]


@pytest.mark.parametrize("name", [name for name in SAMPLES if name.endswith((".txt", ".hgrm"))])
def test_a_terminals_echo_may_stand_before_any_line(name):
    lines, clean = SAMPLES[name].splitlines(keepends=True), imported(SAMPLES[name])
    for echo in ("^C", "^[[A^Z"):
        assert imported("".join(echo + line for line in lines)) == clean


def test_whatever_was_typed_before_wrks_table_is_ignored():
    assert values(changed("wrk.txt", "  Thread S", "q  Thread S")) == values(SAMPLES["wrk.txt"])


GO = "goos: linux\ngoarch: amd64\npkg: a\nBenchmarkA-2 \t 10\t 5 ns/op\n{}PASS\nok  \ta\t0.1s\n"
LIBTEST = "running 2 tests\ntest a ... bench: 5 ns/iter (+/- 1)\n"


@pytest.mark.parametrize(
    ("content", "failure"),
    [
        (GO.format("") + "FAIL\tb [build failed]\nFAIL\n", "b failed"),
        (GO.format("") + "--- FAIL: TestB (0.00s)\nFAIL\nFAIL\tb\t0.1s\n", "b failed"),
        (GO.format("") + "--- FAIL: BenchmarkA\nFAIL\nFAIL\tb\t0.1s\n", "b/BenchmarkA failed"),
        (GO.split("{}")[0] + "BenchmarkB-2 \t^Csignal: interrupt\nFAIL\ta\t1s\n", "a/BenchmarkB"),
        (GO.format("BenchmarkB-2 \t 10\t 5,5 ns/op\n"), "a/BenchmarkB failed"),
        (GO.format("  10\t 5 ns/op\n"), "a failed"),
        (LIBTEST + "test b ... FAILED\n", "b failed"),
        (LIBTEST + "test result: ok. 0 passed; 0 failed; 0 ignored; 2 measured\n", "1 of its"),
        (LIBTEST + "error: bench failed, to rerun pass `--bench b`\n", "cargo failed"),
        ("Benchmarking b: Warming up\npanicked at\n" + SAMPLES["criterion.txt"], "b failed"),
        (SAMPLES["criterion.txt"] + "b   time:   [NaN ns NaN ns NaN ns]\n", "b failed"),
        (SAMPLES["google-benchmark.txt"] + "BM_b   nan ns   nan ns   10\n", "BM_b failed"),
        (changed("hyperfine.txt", "Benchmark 1: true\n", ""), "A command failed"),
    ],
    ids=range(13),
)
def test_a_part_that_gives_no_result_is_a_failure(content, failure):
    assert any(failure in each for each in imported(content).warnings)
    assert any(failure in each for each in imported(content).failures)


def test_criterions_progress_lines_may_come_early():
    lines = sorted(SAMPLES["criterion.txt"].splitlines(True), key=lambda line: "Analy" not in line)
    assert imported("".join(lines)) == imported(SAMPLES["criterion.txt"])


def test_what_a_benchmark_prints_does_not_hide_it():
    noisy = GO.format("hello BenchmarkB-2    \thello       10\t      1482 ns/op\n")
    assert values(noisy)["a/BenchmarkB"] == {"time": 1482}
    logged = GO.format("BenchmarkB-2 \tpanic: recovered\n  10\t 7 ns/op\n")
    assert values(logged)["a/BenchmarkB"] == {"time": 7}
    assert values(LIBTEST + "test b ... hello\nbench: 7 ns/iter (+/- 1)\n")["b"] == {"time": 7}


@pytest.mark.parametrize(
    "content",
    [
        changed("go-test.json", '33.00 ns/op\\n"}', '33.00 ns/op\\n"x'),
        changed("vegeta-results.json", "\n{", "\nretrying {"),
        SAMPLES["criterion.json"] + '{"a": b}\n' * 201 + SAMPLES["criterion.json"],
        changed("hdrhistogram.hlog", "\nTag=", "\nretrying Tag="),
    ],
    ids=range(4),
)
def test_a_damaged_entry_is_not_skipped(content):
    assert refusal(content).startswith("Cannot read")
