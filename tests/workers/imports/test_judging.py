"""Findings in imported series, and who hears of them."""

import numpy as np
import pytest

from support import series
from support.imports import data_js, go_test, many_commits, noisy, upload
from tailwatch.apps.alerts.message import compose
from tailwatch.apps.alerts.models import Delivery


@pytest.fixture(autouse=True)
def channel(team):
    team.project.channels.create(kind="email", address="team@example.com")


def told():
    return [(each.event, each.finding.commit.sha) for each in Delivery.objects.all()]


def test_a_regression_alerts_once_when_a_second_result_shows_it_and_its_end_is_told(team):
    commits = many_commits(team.repo, 16)
    times = noisy((100, 8), (150, 5), (100, 3))
    heard = []
    for commit, time in zip(commits, times, strict=True):
        upload(team, go_test(Parse=time), commit=commit)
        heard.append(len(told()))

    assert heard == [0] * 9 + [1] * 5 + [2] * 2
    assert told() == [("opened", commits[8]), ("fixed", commits[8])]
    [finding] = team.findings()
    assert (finding["fixed_by"]["sha"], finding["tool"]) == (commits[13], "go-test")
    assert team.api("GET", f"/findings/{finding['id']}")["run_id"] is None
    message = compose(Delivery.objects.first())
    assert message.headline.endswith(f"at commit {commits[8][:10]}, not measured again")
    assert "imported from go-test" in message.details[-1]
    assert message.facts["finding"]["measured_again"] is False


def test_a_long_history_alerts_only_on_what_is_recent_and_still_there(team):
    commits = many_commits(team.repo, 200)
    history = data_js(
        commits,
        Old=noisy((100, 50), (130, 150), seed=1),
        Mended=noisy((100, 175), (140, 12), (100, 13), seed=2),
        New=noisy((100, 190), (120, 10), seed=3),
        Faster=noisy((100, 185), (50, 15), seed=4),
        Slight=noisy((100, 180), (103, 20), seed=5),
    )

    first, again = upload(team, history), upload(team, history)

    assert (len(first["finding_ids"]), again["finding_ids"]) == (3, [])
    states = {each["commit"]["sha"]: each["state"] for each in team.findings()}
    assert states == {commits[50]: "open", commits[175]: "fixed", commits[190]: "open"}
    assert told() == [("opened", commits[190])]
    upload(team, history, threshold=0.02)
    assert told() == [("opened", commits[190]), ("opened", commits[180])]


def test_many_changes_at_once_share_findings_and_few_alert(team):
    commits = many_commits(team.repo, 40)
    times = {f"B{n}": noisy((100, 20 + n // 2), (200, 20 - n // 2), seed=n) for n in range(12)}

    upload(team, data_js(commits, **times))

    assert [len(each["culprit"]["metrics"]) for each in team.findings()] == [2] * 6
    assert told() == [("opened", commits[index]) for index in (25, 24, 23)]


@pytest.mark.parametrize(("days_ago", "alert"), [(400, True), (0, False)])
def test_an_old_archive_or_a_quiet_import_tells_nobody(team, days_ago, alert):
    commits = many_commits(team.repo, 60, days_ago)[:24:2]

    upload(team, data_js(commits, Parse=noisy((100, 10), (200, 2))), alert=alert)

    [finding] = team.findings()
    assert (len(finding["culprit"]["candidates"]), told()) == (2, [])


def test_runs_leave_an_imported_finding_alone(team):
    commits = [team.commit(f"Change {n}", p50=50 if n < 8 else 100) for n in range(10)]
    upload(team, data_js(commits, Parse=noisy((100, 8), (200, 2))), scenario="steady")

    team.api("POST", "/projects/shop/runs", ref=commits[8])
    team.work()

    imported, measured = team.findings()
    assert imported["commit"] == measured["commit"]
    assert (imported["comparison_id"], measured["import_id"]) == (None, None)
    chart = team.api("GET", "/projects/shop/trend/chart?scenario=steady&metric=p50")
    assert [mark["finding_id"] for mark in chart["marks"]] == [measured["id"]]
    baseline = team.api("GET", "/projects/shop")["baseline"]
    team.api("PATCH", f"/findings/{imported['id']}", state="accepted")
    assert team.api("GET", "/projects/shop")["baseline"] == baseline


def import_each(team, commits, **times):
    for index, commit in enumerate(commits):
        upload(team, go_test(**{name: each[index] for name, each in times.items()}), commit=commit)


def blamed(team):
    return [(each["commit"]["sha"], each["state"]) for each in team.findings()]


@pytest.mark.parametrize("stray", [244.2, 243.9, 230])
def test_a_stray_result_before_a_regression_is_not_blamed(team, stray):
    commits = many_commits(team.repo, 8)
    import_each(team, commits, Parse=[246.2, 246.4, 246.2, 246.0, 245.6, stray, 368.0, 369.3])
    assert (blamed(team), told()) == ([(commits[6], "open")], [("opened", commits[6])])
    [metric] = team.findings()[0]["culprit"]["metrics"]
    assert metric["head"] / metric["base"] - 1 == pytest.approx(metric["change"])


@pytest.mark.parametrize(("noise", "step"), [(series.plain, 8), (series.spiky, 30)])
def test_500_benchmarks_that_move_together_make_one_finding_with_one_fix(team, noise, step):
    commits, random = many_commits(team.repo, 19), np.random.default_rng(1)
    values = {f"B{n}": series.history(random, noise, 19, {8: step, 13: -step}) for n in range(500)}
    upload(team, data_js(commits[:7], **{name: each[:7] for name, each in values.items()}))
    for index in range(7, 19):
        latest = {name: each[index : index + 1] for name, each in values.items()}
        upload(team, data_js(commits[index : index + 1], **latest))
    assert told() == [("opened", commits[8]), ("fixed", commits[8])]
    assert [each["fixed_by"]["sha"] for each in team.findings()] == [commits[13]]


def test_a_blame_moves_when_a_result_is_replaced_and_the_right_author_hears(team):
    commits = many_commits(team.repo, 12)
    import_each(team, commits, Parse=noisy((100, 8), (150, 4)))
    upload(team, go_test(Parse=100), commit=commits[8])
    assert blamed(team) == [(commits[9], "open")]
    assert team.findings()[0]["culprit"]["candidates"] == [commits[9]]
    assert [event for event, _ in told()] == ["opened", "corrected"]


def test_a_finding_is_withdrawn_when_all_of_its_results_are_replaced(team):
    commits = many_commits(team.repo, 10)
    import_each(team, commits, Parse=noisy((100, 8), (150, 2)))
    import_each(team, commits[8:], Parse=[100, 101])
    assert blamed(team) == [(commits[8], "false")]


def test_a_range_narrows_when_the_commits_in_it_are_imported(team):
    commits = many_commits(team.repo, 24)
    values = noisy((100, 17), (150, 7))
    upload(team, data_js(commits[::3], Parse=values[::3]))
    assert team.findings()[0]["culprit"]["candidates"] == commits[16:19]
    upload(team, data_js(commits, Parse=values))
    assert [each["culprit"]["candidates"] for each in team.findings()] == [[commits[17]]]
    assert [event for event, _ in told()] == ["opened"]


def test_costs_add_so_undoing_the_first_of_two_regressions_closes_only_that(team):
    commits = many_commits(team.repo, 30)
    upload(team, data_js(commits, Parse=noisy((100, 8), (620, 8), (825, 8), (305, 6))))
    fixes = [each["fixed_by"] and each["fixed_by"]["sha"] for each in team.findings()]
    assert fixes == [commits[24], None]
