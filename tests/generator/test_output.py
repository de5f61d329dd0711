"""Each output format, read back by an independent parser where there is one."""

import csv
import datetime
import json
import os
import pty
import re
import subprocess

import pytest
import yaml
from hdrh.histogram import HdrHistogram
from hdrh.log import HistogramLogReader
from prometheus_client.parser import text_string_to_metric_families

from support.generator import MS, command, run
from support.scripted import Http1Server, after

LATENCY = "benchmark_http_client.request_to_response"
LABEL = 'a: "b" #c'


@pytest.fixture(scope="module")
def output():
    """Two workers each send 10 requests that take at least 5 ms."""

    def output(name, *more):
        flags = ["--rps", 50, "--duration", "200ms", "--concurrency", 2, "--label", LABEL]
        result = run(*flags, "--output-format", name, *more, server.url)
        assert result.returncode == 0
        return result.stdout

    with Http1Server(after(0.005)) as server:
        yield output


@pytest.mark.parametrize(("name", "parse"), [("json", json.loads), ("yaml", yaml.safe_load)])
def test_nighthawks_structure(output, name, parse):
    report = parse(output(name))
    assert [result["name"] for result in report["results"]] == ["worker_0", "worker_1", "global"]
    assert (report["options"]["labels"], report["options"]["duration"]) == ([LABEL], "0.200s")
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(report["timestamp"])
    assert 0 < age.total_seconds() < 60

    total = report["results"][-1]
    assert total["execution_duration"] == "0.200s"
    assert {"name": "benchmark.http_2xx", "value": "20"} in total["counters"]
    assert all(counter["value"] != "0" for counter in total["counters"])
    statistics = {statistic["id"]: statistic for statistic in total["statistics"]}
    for each in (LATENCY, "sequencer.callback", "benchmark_http_client.latency_2xx"):
        assert statistics[each]["count"] == statistics[each]["percentiles"][-1]["count"] == "20"
    assert statistics["benchmark_http_client.response_body_size"]["raw_max"] == "2"
    assert statistics["benchmark_http_client.latency_5xx"]["max"] == "0s"

    rows = statistics[LATENCY]["percentiles"]
    assert [row["percentile"] for row in rows[:8]] == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.55, 0.6]
    assert rows[-1]["percentile"] == 1
    assert all(re.fullmatch(r"\d+\.(\d{3})+s", row["duration"]) for row in rows)
    assert 0.005 <= float(rows[0]["duration"][:-1]) <= float(statistics[LATENCY]["max"][:-1])


def test_one_worker_reports_only_the_global_result(output):
    report = json.loads(output("json", "--concurrency", 1))
    assert [result["name"] for result in report["results"]] == ["global"]


def test_fortio(output):
    report = json.loads(output("fortio"))
    assert (report["RequestedQPS"], report["ActualQPS"]) == ("100", 100)
    assert (report["RetCodes"], report["ActualDuration"]) == ({"200": 20}, 200 * MS)
    histogram = report["DurationHistogram"]
    assert histogram["Count"] == sum(bucket["Count"] for bucket in histogram["Data"]) == 20
    assert 0.0049 < histogram["Min"] <= histogram["Percentiles"][0]["Value"] <= histogram["Max"]


def test_dotted(output):
    values = {k: int(v) for k, v in (line.split(":") for line in output("dotted").splitlines())}
    assert (values[f"worker_1.{LATENCY}.samples"], values["global.upstream_rq_total"]) == (10, 20)
    assert 5000 <= values[f"global.{LATENCY}.permilles-500.microseconds"] < 5_000_000


def test_csv(output):
    rows = list(csv.reader(output("csv").splitlines()))
    assert ["benchmark.http_2xx", "20", "100.00"] in rows
    median = rows[rows.index([f"{LATENCY} (20 samples)"]) + 4]
    assert median[0] == "0.5"
    assert 5000 <= int(median[2]) == int(re.sub(r"\D", "", median[3]))


def test_prometheus(output):
    families = text_string_to_metric_families(output("prometheus"))
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    latency = f"nighthawk_{LATENCY.replace('.', '_')}"
    assert values["nighthawk_upstream_rq_total", "worker_0"] == 10
    assert values[f"{latency}_count", "global"] == 20
    assert 5000 <= values[latency, "global", "0.5"] < 5_000_000


def test_hdrhistogram_log(output, tmp_path):
    text = output("hlog")
    (tmp_path / "log").write_text(text)
    reader = HistogramLogReader(str(tmp_path / "log"), HdrHistogram(1, 3_600_000 * MS, 3))
    histogram = reader.get_next_interval_histogram()
    reader.close()
    assert histogram.get_total_count() == 20
    assert histogram.get_value_at_percentile(50) >= 5 * MS
    assert HdrHistogram.decode(re.search(r"Tag=lateness,.*,(.*)", text)[1]).get_total_count() == 20


def test_human(output):
    text = output("human")
    assert "20 planned: 20 sent, 0 unsent" in text
    assert re.search(r"from send +20( +[\d.]+ m?s){5}\n", text)


def test_a_terminal_shows_progress():
    ours, theirs = pty.openpty()
    with Http1Server() as server:
        arguments = command("--rps", 10, "--duration", 2.6, server.url)
        subprocess.run(arguments, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert re.search(r"\d s of 3 \| \d+/s p50 ", shown)
