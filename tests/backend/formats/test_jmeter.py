import csv
import io

import pytest

from support.result_files import SAMPLES, assert_has, changed, imported, refusal, values

LOG = SAMPLES["jmeter.csv"]
ROWS = list(csv.reader(io.StringIO(LOG)))


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def with_column(name, respell):
    at = ROWS[0].index(name)
    return [ROWS[0], *([*row[:at], respell(row[at]), *row[at + 1 :]] for row in ROWS[1:])]


def test_the_total_counts_requests_and_not_the_transactions_around_them():
    found = values(LOG)
    assert list(found) == ["total", "café", "pay, by card", "visit"]
    assert_has(found["total"], requests=4, errors=1, throughput=1.5, duration=2e9, bandwidth=2500)
    assert_has(found["total"], p50=20e6, max=1250e6, mean=327.5e6)
    assert_has(found["visit"], requests=1, errors=1, max=1267e6)


def test_a_log_of_transactions_alone_totals_those():
    assert_has(values(saved([ROWS[0], ROWS[4]]))["total"], requests=1, max=1267e6)


def test_xml_counts_a_transactions_children_but_not_a_requests():
    assert imported(SAMPLES["jmeter.xml"]) == imported(LOG)


GERMAN = {"true": "WAHR", "false": "FALSCH"}
SAME = {
    "semicolons": saved(with_column("success", str.upper), delimiter=";"),
    "tabs": saved(ROWS, delimiter="\t"),
    "translated": saved(with_column("success", GERMAN.get), delimiter=";"),
    "thousands": saved(
        with_column("elapsed", lambda n: f"{int(n):,}".replace(",", ".")), delimiter=";"
    ),
    "decimals": saved(with_column("elapsed", lambda n: f"{n},0"), delimiter=";"),
    "dates": saved(with_column("timeStamp", lambda n: f"2026/09/21 14:13:2{n[-4]}.{n[-3:]}")),
    "all quoted": saved(ROWS, quoting=csv.QUOTE_ALL),
    "reversed": saved(row[::-1] for row in ROWS),
    "title and empty rows": saved([["Load test"], [], *ROWS[:3], [""] * 17, *ROWS[3:]]),
    "no header": saved(ROWS[1:]),
    "no header, old columns": saved([*row[:8], row[9], row[14]] for row in ROWS[1:]),
    "split accent": LOG.replace("é", "e\u0301", 1),
}


@pytest.mark.parametrize("way", SAME)
def test_a_spreadsheet_or_other_settings_change_nothing(way):
    assert imported(SAME[way]) == imported(LOG)


@pytest.mark.parametrize("stamp", ["1,79E+12", "1790000000", "09/10/26 14:13"])
def test_timestamps_that_lost_their_meaning_give_no_throughput(stamp):
    content = saved(with_column("timeStamp", lambda _: stamp), delimiter=";")
    assert_has(values(content)["total"], p50=20e6, requests=4, throughput=None)
    assert "no throughput" in imported(content).warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LOG[:-40], "at line 7, it is truncated"),
        (LOG[: LOG.index("but got")], "truncated"),
        (LOG.partition("\n")[0], "no samples"),
        (changed("jmeter.csv", ",30,", ",#VALUE!,"), "at line 2, elapsed is '#VALUE!'"),
        (changed("jmeter.csv", ",30,", ",30.000,"), "ambiguous"),
        (changed("jmeter.csv", ",30,", ",-30,"), "negative"),
        (changed("jmeter.csv", "true", "maybe"), "success is 'maybe'"),
        (changed("jmeter.csv", "success", "other"), "no success column"),
    ],
    ids=range(8),
)
def test_a_bad_row_is_named(content, cause):
    assert cause in refusal(content)


def test_appended_runs_and_sub_results_are_warned_of():
    assert "several runs" in imported(LOG * 2).warnings[0]
    assert (
        "counts both café and its parts" in imported(LOG.replace("café", "café-0", 1)).warnings[1]
    )


@pytest.mark.parametrize("name", ["jmeter.txt", "jmeter-aggregate.csv", "jmeter-statistics.json"])
def test_jmeters_own_sums_lose_their_errors(name):
    total = values(SAMPLES[name])["total"]
    assert_has(total, requests=1000, errors=100, throughput=45, request_rate=50, max=90e6)


def test_the_log_is_preferred_to_the_summary_beside_it():
    assert imported(LOG + SAMPLES["jmeter.txt"]) == imported(LOG)


def test_a_saved_report_through_a_spreadsheet():
    report = SAMPLES["jmeter-aggregate.csv"]
    german = report.replace(",", ";").replace(".", ",")
    assert imported(german) == imported(report.replace("1000", '"1,000"')) == imported(report)
    assert "at line 4, 1.000 is ambiguous" in refusal(german.replace("1000", "1.000"))
