import base64
import gzip
import json
import struct
import tracemalloc
import zlib

import numpy as np
import pytest

from support.result_files import SAMPLES, imported, refusal
from tailwatch.core.formats import FormatError, read
from tailwatch.core.formats.common import limits
from tailwatch.core.formats.common.samples import Samples

HEADER = "timeStamp,elapsed,label,success\n"


def test_a_file_that_is_too_large_is_refused_unread(tmp_path):
    with (tmp_path / "sparse").open("w+b") as file:
        file.truncate(limits.MAX_LOG_BYTES + 1)
        with pytest.raises(FormatError, match="limit of 4,000 MB"):
            read(file, "sparse")


def test_only_a_log_may_be_longer_than_a_report(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REPORT_BYTES", 2 * limits.MB)
    assert "over 2 MB" in refusal("some line\n" * 300_000 + SAMPLES["wrk.txt"])
    assert imported("some line\n" * 150_000 + SAMPLES["wrk.txt"]).format == "wrk"
    assert imported(HEADER + "1790000000123,5,home,true\n" * 100_000).format == "jmeter"


def test_the_middle_of_a_long_text_is_searched_only_for_a_named_format(monkeypatch):
    monkeypatch.setattr(limits, "SEARCHED_BYTES", 1000)
    content = "some line\n" * 200 + SAMPLES["wrk.txt"] + "some line\n" * 200
    assert "Name one" in refusal(content)
    assert imported(content, "wrk") == imported(SAMPLES["wrk.txt"])


def test_a_file_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REPORT_BYTES", limits.MB)
    packed = gzip.compress(HEADER.encode()) + gzip.compress(b"\0" * limits.MB) * 4_000
    assert "unpacks to over 200 times" in refusal(packed)


@pytest.mark.parametrize("depth", [limits.MAX_DEPTH + 1, 100_000])
def test_depth_is_limited(depth):
    assert "limit of 64" in refusal('{"a":' * depth + "1" + "}" * depth)
    assert "limit of 64" in refusal("<testResults>" + "<a>" * depth)


def test_the_number_of_json_values_is_limited():
    assert "5,000,000 values" in refusal('{"a":[' + "[]," * 2_600_000)


def test_the_number_of_results_is_limited():
    benchmarks = [{"name": f"BM_{n}", "real_time": 1} for n in range(limits.MAX_RESULTS + 1)]
    assert "over 10,000 results" in refusal(json.dumps({"context": {}, "benchmarks": benchmarks}))


def test_a_quote_that_never_closes_does_not_fill_memory():
    assert "quote is never closed" in refusal(HEADER + '1790000000123,5,"' + "home\n" * 800_000)


def test_xml_entities_are_never_expanded():
    document = '<!DOCTYPE t [<!ENTITY a "aaaa">]>\n<testResults>&a;</testResults>'
    assert "undefined entity" in refusal(document)


def test_a_histogram_that_unpacks_to_too_much_is_refused():
    packed = zlib.compress(bytes(5 * limits.MB))
    encoded = base64.b64encode(struct.pack(">II", 0x1C849314, len(packed)) + packed).decode()
    assert "unpacks to over 4 MB" in refusal(f"0.0,1.0,1.0,{encoded}\n")


def test_labels_that_hold_ids_leave_only_the_total():
    rows = "".join(f"{1790000000123 + n},5,/item/{n},true\n" for n in range(500))
    found = imported(HEADER + rows)
    assert [result.metrics["requests"].value for result in found.results] == [500]
    assert "over 200 labels" in found.warnings[0]


def test_a_longer_log_takes_no_more_memory(tmp_path):
    def peak(rows):
        path = tmp_path / "log.csv"
        path.write_text(HEADER + f"1790000000123,5,{'x' * 200},true\n" * rows)
        tracemalloc.start()
        try:
            with path.open("rb") as file:
                assert read(file, "log").results[0].metrics["requests"].value == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100_000) < peak(20_000) + 2 * limits.MB


def test_very_many_distinct_latencies_stay_within_a_thousandth():
    latencies = np.random.default_rng(1).lognormal(15, 1, 600_000).astype(np.int64)
    samples = Samples()
    for part in np.split(latencies, 6):
        samples.add(part)
    spread = samples.spread()
    assert len(spread.values) < 20_000
    assert spread.metrics()["p99"].value == pytest.approx(np.quantile(latencies, 0.99), rel=1e-3)
