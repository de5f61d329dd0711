import pytest
from django.test import Client

from support.profiles import make_profile, store_profile
from support.rows import make_finding, make_project
from support.team import member
from tailwatch.apps.runs.queue import cancel

pytestmark = pytest.mark.django_db


@pytest.fixture
def comparison():
    return make_finding(make_project()).comparison


@pytest.fixture
def api(comparison):
    call = member(comparison.run.project, "maintainer")
    return lambda method, tail="", *expect, **body: call(
        method, f"/comparisons/{comparison.id}/profiles{tail}", *expect, **body
    )


def test_the_latest_profile_is_served_and_its_summary_outlives_its_stacks(comparison, api):
    store_profile(comparison, make_profile("older", scenario="a/b c"))
    store_profile(comparison, profile := make_profile(scenario="a/b c"))
    assert api("GET", "/a%2Fb%20c") == profile.model_dump(mode="json")
    api("GET", "/other", 404)
    comparison.profiles.update(stacks=None)
    api("GET", "/a%2Fb%20c", 410)
    assert api("GET")["profiles"] == [profile.model_dump(mode="json", exclude={"stacks"})]


def test_a_request_is_queued_once_and_pending_until_its_run_ends(comparison, api):
    first, second = api("POST", "", 202), api("POST", "", 202)
    assert first["pending"]
    assert first["run_id"] == second["run_id"]
    cancel(comparison.run.project.runs.get(id=first["run_id"]))
    after = api("GET")
    assert not after["pending"]
    assert after["failures"] == [
        {"scenario": "steady", "error": "Its run ended before it was taken."}
    ]


def test_what_cannot_be_profiled_is_refused_with_the_reason(comparison, api):
    assert "steady" in api("POST", "", 422, scenarios=["typo"])["detail"]
    comparison.run.store(from_fork=True)
    assert "fork" in api("POST", "", 422)["detail"]
    assert "fork" in api("GET")["unavailable"]


def test_the_public_is_not_told_why_it_failed(comparison):
    comparison.run.project.store(public=True)
    comparison.profiles.create(scenario="steady", run=comparison.run, error="10.0.0.7 is down")
    (failure,) = Client().get(f"/api/v1/comparisons/{comparison.id}/profiles").json()["failures"]
    assert "10.0.0.7" not in failure["error"]
