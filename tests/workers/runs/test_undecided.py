"""An undecided result is never a silent pass: suspects, unconfirmed regressions and warnings."""

import json

import pytest
from typer.testing import CliRunner

from support.team import step
from support.undecided import NOTE, Outcomes
from tailwatch.apps.alerts.message import compose
from tailwatch.apps.alerts.models import Delivery
from tailwatch.apps.fleets.models import Fleet
from tailwatch_cli.common import client
from tailwatch_cli.main import app
from tailwatch_workers.runs.steps.lifecycle import advance_run


@pytest.fixture
def outcomes(team, monkeypatch):
    team.project.channels.create(kind="email", address="team@example.com")
    return Outcomes(monkeypatch)


def push(team, subject, p50=None):
    sha = team.commit(subject, p50)
    team.settle()
    return sha


def messages():
    return [compose(each) for each in Delivery.objects.all()]


def repeats(team):
    return list(team.project.runs.filter(kind__in=("confirmation", "bisection")))


def test_pushes_after_a_suspect_one_are_compared_with_the_last_that_passed(team, outcomes):
    push(team, "Fine")
    outcomes.of_first_runs("suspect")
    slow = push(team, "Slow", 60)
    run = team.project.runs.latest("id")
    assert (team.api("GET", f"/runs/{run.id}")["suspect"], run.head.measured) == (True, False)
    outcomes.of_first_runs(None)
    push(team, "Next"), push(team, "Last")
    assert team.pairs(cause="push")[2:] == [("Fine", "Next"), ("Next", "Last")]
    assert [each["commit"]["sha"] for each in team.findings()] == [slow]


def test_a_commit_that_is_only_inconclusive_is_the_next_base(team, outcomes):
    outcomes.of_first_runs("inconclusive")
    push(team, "Noisy"), push(team, "Next")
    assert team.pairs()[-1] == ("Noisy", "Next")


def test_a_parallel_run_does_not_carry_a_suspect_commit_into_the_baseline(team, outcomes):
    Fleet.objects.update(max_leases=2)
    outcomes.script = lambda each: "suspect" if each.head.subject == "Slow" else None
    team.commit("Slow", 60), team.commit("Beside it")
    team.poll()
    for run in team.project.runs.order_by("id"):
        step(run, advance_run)
    team.work()
    push(team, "Next")
    assert team.pairs(cause="push")[1:] == [("Slow", "Beside it"), ("Start", "Next")]


@pytest.mark.parametrize("way_out", ["pin", "run"])
def test_a_lasting_suspect_warns_and_a_person_can_end_it(team, outcomes, way_out):
    outcomes.of_first_runs("suspect")
    last = [push(team, f"Change {number}") for number in range(3)][-1]
    (warning,) = messages()
    assert f"tailwatch project pin shop {last[:10]}" in warning.details[-1]
    outcomes.of_first_runs(None)
    if way_out == "pin":
        team.api("PATCH", "/projects/shop", baseline=last)
    else:
        team.api("POST", "/projects/shop/runs")
        team.work()
    push(team, "Next")
    assert team.pairs()[-1] == ("Change 2", "Next")


@pytest.mark.parametrize("outcome", ["inconclusive", "fails"])
def test_an_undecided_repeat_is_tried_again_on_another_lease(team, outcomes, outcome):
    Fleet.objects.update(max_leases=4)
    outcomes.of_repeats(outcome, outcome)
    push(team, "Slow", 163)
    assert len({run.lease_id for run in team.project.runs.all()}) == 4
    assert [each["unconfirmed"] for each in team.findings()] == [False]


@pytest.mark.parametrize("outcome", ["inconclusive", "suspect", "fails"])
def test_a_regression_that_no_repeat_decides_is_sent_as_unconfirmed(team, outcomes, outcome):
    outcomes.of_repeats(*[outcome] * 3)
    slow = push(team, "Slow", 163)
    (finding,), (message,) = team.findings(), messages()
    assert (len(repeats(team)), finding["unconfirmed"]) == (3, True)
    assert finding["culprit"]["candidates"] == [slow]
    assert message.headline.startswith("shop: Unconfirmed: p50 latency in steady rose 22")
    assert message.facts["finding"]["unconfirmed"]
    assert "3 repeats could neither confirm nor clear it" in message.details[-1]
    assert "192.0.2.1" not in json.dumps(finding)


def test_the_next_push_confirms_an_unconfirmed_finding(team, outcomes):
    outcomes.of_repeats(*["inconclusive"] * 3)
    slow = push(team, "Slow", 163)
    push(team, "Next")
    (finding,) = team.findings()
    assert (finding["unconfirmed"], finding["commit"]["sha"]) == (False, slow)
    assert [each.event for each in messages()] == ["finding.opened", "finding.confirmed"]
    push(team, "Last")
    assert team.pairs(cause="push")[1:] == [("Start", "Next"), ("Next", "Last")]


def test_an_unconfirmed_finding_closes_when_a_later_commit_is_as_fast_as_before(team, outcomes):
    outcomes.of_repeats(*["inconclusive"] * 3)
    push(team, "Slow", 163), push(team, "Mend", 50)
    assert [each["state"] for each in team.findings()] == ["fixed"]


@pytest.mark.parametrize("state", ["accepted", "false"])
def test_triage_of_an_unconfirmed_finding_lets_the_baseline_move_on(team, outcomes, state):
    outcomes.of_repeats(*["inconclusive"] * 3)
    push(team, "Slow", 163)
    team.api("PATCH", f"/findings/{team.findings()[0]['id']}", state=state)
    push(team, "Next")
    assert team.pairs()[-1] == ("Slow", "Next")


def test_an_undecided_bisection_names_the_whole_range(team, outcomes):
    team.trigger("push", "push", commits="newest")
    outcomes.of_repeats(*["inconclusive"] * 3)
    commits = [team.commit("Slow", 163), push(team, "Tidy")]
    (finding,) = team.findings()
    assert (finding["unconfirmed"], finding["culprit"]["candidates"]) == (True, commits)


def test_a_cancelled_repeat_does_not_clear_its_commit(team, outcomes):
    team.commit("Slow", 163)
    team.poll()
    team.work(until=lambda: repeats(team))
    team.api("POST", f"/runs/{repeats(team)[0].id}/cancel")
    push(team, "Next")
    assert team.pairs(cause="push")[-1] == ("Start", "Next")


def test_a_suspect_step_of_a_bisection_is_reported_beside_the_culprit(team, outcomes):
    team.trigger("push", "push", commits="newest")
    slower = team.commit("A little slower", 54)
    team.commit("Tidy")
    slow = team.commit("Slow", 100)
    outcomes.script = lambda each: (
        "suspect" if each.base.subject == "Start" and each.head.subject != "Slow" else None
    )
    team.settle()
    found = [(each["commit"]["sha"], each["unconfirmed"]) for each in team.findings()]
    assert found == [(slow, False), (slower, True)]


def test_a_suspect_recheck_closes_nothing(team, outcomes):
    push(team, "Slow", 60), push(team, "Slower", 90)
    outcomes.script = lambda each: "suspect" if each.run.kind == "recheck" else None
    push(team, "Mend the first", 75)
    assert team.project.runs.filter(kind="recheck").exists()
    assert [each["state"] for each in team.findings()] == ["open", "open"]


def test_three_runs_without_a_verdict_warn_once_until_one_has_come_between(team, outcomes):
    def after(*each_outcome):
        for outcome in each_outcome:
            outcomes.of_first_runs(outcome)
            push(team, f"Change {team.project.runs.count()}")
        return len(messages()), bool(team.api("GET", "/projects/shop")["no_verdict_since"])

    assert after("inconclusive", "fails", None, "fails", "fails") == (0, False)
    assert after("inconclusive") == (1, True)
    (warning,) = messages()
    assert warning.headline == "shop has had 3 runs in a row without a verdict"
    assert (warning.event, warning.details[-1]) == ("project.no_verdict", NOTE)
    assert after("fails") == (1, True)
    assert after(None) == (1, False)
    assert after("fails", "fails", "fails") == (2, True)


def test_one_triggers_verdicts_do_not_hide_that_another_has_none(team, outcomes):
    team.trigger("other", "push")
    outcomes.script = lambda each: "suspect" if each.run.trigger.name == "other" else None
    for number in range(4):
        push(team, f"Change {number}")
    assert [each.event for each in messages()] == ["project.no_verdict"]
    assert team.pairs(trigger__name="push")[-1] == ("Change 2", "Change 3")
    assert team.pairs(trigger__name="other")[-1] == ("Start", "Change 3")


@pytest.fixture
def tailwatch(team, monkeypatch):
    """The command, against a server that does one step of its work between two requests."""

    def call(method, path, body=None):
        turns = iter([False, True])
        team.work(until=lambda: next(turns))
        return team.api(method, path, **body or {})

    monkeypatch.setattr(client, "call", call)
    monkeypatch.setattr(client, "POLL_SECONDS", 0)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize("branch", ["main", "topic"])
@pytest.mark.parametrize(
    ("p50", "undecided", "status", "said"),
    [(80, 1, 1, "confirmed the"), (50, 1, 0, "did not repeat"), (80, 3, 2, "Unconfirmed: p50")],
)
def test_waiting_gates_on_the_confirmed_result(
    team, outcomes, tailwatch, branch, p50, undecided, status, said
):
    team.repo.git("checkout", "-B", branch)
    sha = team.commit("Change", p50)
    team.flukes[sha] = 80
    outcomes.of_repeats(*["inconclusive"] * undecided)
    done = tailwatch("run", "shop", sha, "--merge-base", "--wait", "--json")
    assert (done.exit_code, said in done.stderr) == (status, True)
    assert json.loads(done.stdout)["verdict"] == ["unchanged", "regressed", "inconclusive"][status]
    assert len(team.findings()) == (branch == "main" and status != 0)


def test_waiting_for_a_retry_of_a_repeat_gates_on_what_it_decides(team, outcomes, tailwatch):
    outcomes.of_repeats(*["fails"] * 3)
    push(team, "Slow", 80)
    assert tailwatch("retry", repeats(team)[-1].id, "--wait").exit_code == 1
    assert [each["unconfirmed"] for each in team.findings()] == [False]


@pytest.mark.parametrize(("outcome", "status"), [("suspect", 2), ("inconclusive", 0)])
def test_waiting_fails_on_a_suspect_result(team, outcomes, tailwatch, outcome, status):
    team.commit("Change")
    outcomes.of_first_runs(outcome)
    assert tailwatch("run", "shop", "--wait").exit_code == status
