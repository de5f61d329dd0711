"""Logs that libFuzzer 14 wrote, of a harness in which each fault was planted."""

from pathlib import Path

import pytest

from support.result_files import SAMPLES, assert_has, changed, imported, refusal, values

LOGS = {path.stem: path.read_text() for path in Path(__file__).with_name("libfuzzer").iterdir()}
NO_FAULTS = {"timeouts": 0, "crashes": 0, "out_of_memory": 0}


def test_a_whole_run_gives_its_rate_and_its_slow_units():
    assert values(SAMPLES["libfuzzer.txt"])["total"] == NO_FAULTS | {
        "executions_per_second": 583906 / 6,
        "slow_units": 2,
        "slowest_unit": 2e9,
        "peak_memory": 27 * 2**20,
    }


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("timeout", {"timeouts": 1, "executions_per_second": 727}),
        ("crash", {"crashes": 1, "executions_per_second": None}),
        ("out-of-memory", {"out_of_memory": 1}),
        ("interrupted", {"executions_per_second": 207947}),
        ("jobs", {"executions_per_second": (369625 / 2 + 258235 / 2) / 2}),
        # It left three files of timeouts, though its last line counts two.
        ("fork", {"timeouts": 3, "executions_per_second": 25483 / 8, "slow_units": None}),
    ],
)
def test_each_way_that_a_run_ends_is_counted(log, expected):
    assert_has(values(LOGS[log])["total"], **NO_FAULTS | expected)


def test_a_run_of_under_a_second_has_no_rate_rather_than_one_of_zero():
    found = imported(changed("libfuzzer.txt", "runs in 6 second", "runs in 0 second"))
    assert "executions_per_second" not in found.results[0].metrics
    assert "too short" in found.warnings[0]


def test_a_report_that_the_run_survived_is_no_crash():
    report = "SUMMARY: UndefinedBehaviorSanitizer: undefined-behavior h.c:7:3 in\nSlowest unit: 1"
    assert_has(values(changed("libfuzzer.txt", "Slowest unit: 1", report))["total"], **NO_FAULTS)


def test_later_versions_put_a_colon_in_the_lines_of_forks():
    assert values(LOGS["fork"].replace("exec/s ", "exec/s: ")) == values(LOGS["fork"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LOGS["replay"], "did not fuzz"),
        (LOGS["timeout"] + LOGS["crash"], "it holds 2 runs"),
        (LOGS["fork"] * 2, "it holds 2 runs"),
        (LOGS["fork"] + LOGS["crash"], "it holds 2 runs"),
        (LOGS["fork"].partition("INFO: exiting")[0], "truncated"),
        (LOGS["jobs"].rpartition("Done")[0], "truncated"),
        (LOGS["timeout"].partition("stat::new_units")[0], "truncated"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_without_guessing_is_refused(content, cause):
    assert cause in refusal(content)
