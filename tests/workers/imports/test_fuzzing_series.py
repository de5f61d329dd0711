from support.imports import many_commits, noisy, upload
from support.result_files import changed


def test_fuzzing_that_slows_down_and_meets_slow_units_is_a_finding(team):
    commits = many_commits(team.repo, 11)
    for index, runs in enumerate(noisy((600_000, 8), (300_000, 3))):
        log = changed("libfuzzer.txt", "Done 583906", f"Done {runs:.0f}")
        log = log if index >= 8 else log.replace("Slowest unit", "")
        upload(team, log, commit=commits[index], scenario="header_fuzzer")

    assert "lower:timeouts" in team.project.series.values_list("metric", flat=True)
    finding = team.project.findings.get()
    assert (finding.commit.sha, finding.tool) == (commits[8], "libfuzzer")
    assert {each.metric for each in finding.culprit.metrics} == {
        "higher:executions_per_second (exec/s)",
        "lower:slow_units",
        "lower:slowest_unit (ns)",
    }
