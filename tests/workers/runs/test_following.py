"""What follows from each push, with real git and rows, and rounds whose figures are chosen."""

import pytest

from support.repos import Repo
from support.rounds import compared, plan_of
from support.rows import make_project
from tailwatch.apps.common.steps import Claim
from tailwatch.apps.fleets.models import Lease
from tailwatch.apps.runs.queue import enqueue
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.comparison import summarize
from tailwatch_workers.runs.commits import History, fetch
from tailwatch_workers.runs.context import RunContext
from tailwatch_workers.runs.kinds import kind_of
from tailwatch_workers.runs.steps import measure


class Branch:
    def __init__(self, path):
        self.repo, self.plan = Repo(path), plan_of()
        self.project = make_project(repository=path)
        self.p50s = {self.repo.commit("Start"): 50e3}

    def push(self, p50, message="Change", *, p50_on_repeat=None):
        head = self.repo.commit(message)
        self.p50s[head] = p50
        self.compare(list(self.p50s)[-2], head, "push", p50_on_repeat)
        return head

    def compare(self, base, head, cause, p50_on_repeat=None):
        mirror = fetch(self.project)
        history, plan = History(self.project, mirror), self.plan.model_dump(mode="json")
        pair = {"base": history.commit(base), "head": history.commit(head)}
        enqueue(self.project, cause, head, plan=plan, **pair)
        while run := self.project.runs.filter(state="queued").order_by("id").first():
            run.store(lease=Lease.reserve(self.project.fleet, self.project.id))
            kind = kind_of(RunContext(Claim(run), print))
            while comparison := kind.next_comparison():
                self._measure(comparison)
            run.store(result=run.comparisons.first().result, state="finished")
            kind.follow_up()
            self.p50s[head] = p50_on_repeat or self.p50s[head]

    def _measure(self, comparison):
        pair, plan = (comparison.base.sha, comparison.head.sha), Plan(**comparison.plan)
        result = compared(plan, *({"p50": self.p50s[sha]} for sha in pair), commits=pair)
        comparison.result = result.model_dump(mode="json")
        comparison.save()

    def findings(self):
        found = self.project.findings.order_by("id")
        return [(each.commit.sha, each.fixed_by and each.fixed_by.sha) for each in found]


@pytest.fixture
def branch(db, settings, tmp_path):
    settings.HOME = tmp_path / "home"
    return Branch(tmp_path / "repo")


def test_a_regression_that_does_not_repeat_tells_nobody(branch):
    branch.push(60e3, p50_on_repeat=50e3)
    assert branch.project.runs.filter(kind="confirmation").count() == 1
    assert branch.findings() == []


def test_only_a_whole_fix_closes_a_finding(branch):
    culprit = branch.push(70e3)
    branch.push(60e3)
    assert branch.findings() == [(culprit, None)]
    fix = branch.push(50e3)
    assert branch.findings() == [(culprit, fix)]


def test_an_improvement_with_no_size_closes_a_finding_as_a_mended_leak_does(team, monkeypatch):
    def with_no_sizes(*given):
        result = summarize(*given)
        for metric in result.metrics:
            metric.change = metric.low = metric.high = None
        return result

    monkeypatch.setattr(measure, "summarize", with_no_sizes)
    for subject, p50 in [("Leak", 70), ("Mend", 50)]:
        team.commit(subject, p50)
        team.settle()
    assert [each["state"] for each in team.findings()] == ["fixed"]


@pytest.mark.parametrize(("p50", "fixed"), [(65e3, 0), (55e3, 1)])
def test_of_two_findings_the_one_of_the_fixs_size_is_closed(branch, p50, fixed):
    branch.push(55e3), branch.push(71.5e3)
    fix = branch.push(p50)
    assert [by for _, by in branch.findings()] == [fix if i == fixed else None for i in range(2)]


def test_a_revert_closes_the_finding_that_it_names_among_equals(branch):
    first, second = branch.push(55e3), branch.push(60.5e3)
    revert = branch.push(55e3, f"Revert\n\nThis reverts commit {second}.")
    assert branch.findings() == [(first, None), (second, revert)]


def test_ten_steps_of_half_a_percent_are_found_against_the_baseline_once(branch):
    baseline = next(iter(branch.p50s))
    heads = [branch.push(50e3 * 1.005**i) for i in range(1, 11)]
    assert branch.findings() == []
    for _ in range(2):
        branch.compare(baseline, heads[-1], "baseline")
    assert "builds up" in branch.project.findings.get().culprit.reason


def test_a_broken_limit_is_reported_once_and_closes_when_kept(branch):
    branch.plan = plan_of(watch={"p50": {"max": "55us"}})
    culprit = branch.push(60e3)
    branch.push(60e3)
    fix = branch.push(50e3)
    assert branch.findings() == [(culprit, fix)]


def test_a_limit_that_was_never_kept_blames_no_commit(branch):
    branch.plan = plan_of(watch={"p50": {"max": "40us"}})
    branch.push(50e3), branch.push(50e3)
    assert branch.project.findings.get().culprit.candidates == []
