"""Rows for tests of the Django side."""

from django.utils import timezone

from support.rounds import compared, plan_of
from tailwatch.apps.fleets.models import Fleet
from tailwatch.apps.projects.models import Commit, Project
from tailwatch.apps.triage.lifecycle import record_finding
from tailwatch.core.results.comparison import Culprit


def make_project(name="shop", **fields):
    fields = {"repository": "/nowhere", "branch": "main"} | fields
    project = Project.objects.create(name=name, fleet=Fleet.local(), **fields)
    project.triggers.create(name="push", event="push")
    return Project.objects.get(id=project.id)


def commit_at(project, depth, subject="A change"):
    facts = {"subject": subject, "author_name": "Test Author", "committed_at": timezone.now()}
    facts |= {"sha": f"{depth:010}".ljust(40, "f"), "on_branch": True}
    return Commit.objects.get_or_create(project=project, depth=depth, defaults=facts)[0]


def make_finding(project, good=0, bad=1, metric="p50"):
    base, head, plan = (
        commit_at(project, good),
        commit_at(project, bad),
        plan_of(watch={metric: "3%"}),
    )
    result = compared(plan, head={metric: 200e3}, commits=(base.sha, head.sha))
    run = project.runs.create(cause="follow_up", state="finished", base=base, head=head)
    comparison = run.comparisons.create(
        purpose="main",
        base=base,
        head=head,
        plan=plan.model_dump(mode="json"),
        result=result.model_dump(mode="json"),
    )
    candidates = [commit_at(project, depth).sha for depth in range(good + 1, bad + 1)]
    culprit = Culprit(
        commit=head.sha, last_good=base.sha, candidates=candidates, metrics=result.metrics
    )
    return record_finding(culprit, comparison)


def make_due(row):
    type(row).objects.filter(pk=row.pk).update(due_at=timezone.now())
