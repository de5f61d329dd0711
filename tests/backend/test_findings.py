import pytest

from support.rows import commit_at, make_finding, make_project
from tailwatch.apps.alerts.models import Delivery
from tailwatch.apps.triage.lifecycle import close_finding


@pytest.fixture
def project(db):
    project = make_project()
    project.channels.create(kind="email", address="team@example.com")
    return project


def test_a_culprit_has_one_finding_however_many_metrics_move(project):
    first, second = make_finding(project), make_finding(project, metric="p99")
    assert first.id == second.id
    assert [metric.metric for metric in second.culprit.metrics] == ["p50", "p99"]
    assert Delivery.objects.count() == 1


def test_a_range_keeps_its_identity_when_narrowed_and_is_never_widened(project):
    vague = make_finding(project, 0, 9)
    assert make_finding(project, 3, 4).id == make_finding(project, 1, 8).id == vague.id
    vague.refresh_from_db()
    assert vague.culprit.candidates == [commit_at(project, 4).sha]
    assert Delivery.objects.count() == 1


def test_neighbours_are_separate_findings(project):
    assert make_finding(project, 0, 1).id != make_finding(project, 1, 2).id


def test_a_fix_is_announced_once_and_a_later_relapse_is_new(project):
    finding = make_finding(project, 0, 1)
    for _ in range(2):
        close_finding(finding, commit_at(project, 2))
    assert [delivery.event for delivery in Delivery.objects.all()] == ["opened", "fixed"]
    assert make_finding(project, 0, 1).id == finding.id
    assert make_finding(project, 0, 5).id != finding.id
