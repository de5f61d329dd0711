"""What administrators set up from the pages."""

import re
from itertools import count
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from support.projects import api
from support.repos import server_repo, spec_text

_numbers = count()


@pytest.fixture
def project(shared_up, tmp_path):
    name, repository = f"settled-{next(_numbers)}", str(server_repo(tmp_path / "repo").path)
    api(shared_up, "/projects", "POST", name=name, repository=repository, history=0)
    return f"/projects/{name}"


def press_twice(page, name):
    page.get_by_role("button", name=name).click()
    page.get_by_role("button", name=f"Yes, {name}").click()


def test_a_schedule_is_refused_added_edited_and_removed(visit, enter, shared_up, project):
    page, card = enter(f"{project}/settings/triggers"), visit.card("Triggers")
    page.get_by_label("Name").fill("nightly")
    page.get_by_label("Schedule").fill("at night")
    page.get_by_role("button", name="Add the trigger").click()
    expect(page.get_by_role("alert")).to_contain_text("expected five fields")
    assert "422" in visit.errors.pop()

    page.get_by_label("Schedule").fill("30 2 29 2 *")
    page.get_by_label("Time zone").fill("Europe/Berlin")
    page.get_by_role("button", name="Add the trigger").click()
    page.get_by_role("button", name="Edit: nightly").click()
    expect(page.get_by_label("Name")).to_have_value("nightly")
    page.get_by_label("Scenarios").fill("steady, tls")
    page.get_by_role("button", name="Save the trigger").click()
    expect(card).to_contain_text("At 30 2 29 2 * (Europe/Berlin) · Only steady, tls · Next: ")

    press_twice(page, "remove: push")
    expect(card.get_by_role("listitem")).to_have_count(1)
    (kept,) = api(shared_up, f"{project}/triggers")
    assert (kept["cron"], kept["scenarios"]) == ("30 2 29 2 *", ["steady", "tls"])


def test_settings_a_spec_and_a_channel_are_saved(visit, enter, shared_up, project):
    page = enter(f"{project}/settings")
    page.get_by_label("Stall alert").fill("12")
    page.get_by_role("button", name="Write one").click()
    page.get_by_role("textbox", name="Spec").fill(spec_text())
    for title in ("General", "Repository", "Stored spec"):
        visit.card(title).get_by_role("button", name="Save").click()
        expect(visit.card(title)).to_contain_text("Saved.")
    page.get_by_role("link", name="Channels").click()
    page.get_by_label("Kind").select_option("email")
    page.get_by_label("Email address").fill("oncall@example.com")
    page.get_by_label("From a change of").fill("7")
    page.get_by_role("button", name="Add the channel").click()
    expect(visit.card("Channels")).to_contain_text("All scenarios, from 7%")

    assert api(shared_up, project)["stall_hours"] == 12
    assert api(shared_up, f"{project}/spec")["spec"] == spec_text()
    assert [each["min_change"] for each in api(shared_up, f"{project}/channels")] == [0.07]
    press_twice(page, "remove")
    expect(visit.card("Channels")).to_contain_text("nobody is alerted")


def test_a_user_is_added_given_a_role_and_makes_a_token(visit, enter, shared_up, project):
    page = enter("/users")
    page.get_by_label("Username").fill("reader")
    page.get_by_role("button", name="Add the user").click()
    link = page.locator(".notice code").inner_text()
    page.goto(f"{project}/settings/members")
    page.get_by_label("Username").fill("reader")
    page.get_by_role("button", name="Give the role").click()
    expect(visit.card("Members").get_by_role("listitem")).to_contain_text("reader viewer")

    page.goto(link)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Name").fill("CI")
    page.get_by_role("button", name="Make the token").click()
    as_reader = SimpleNamespace(url=shared_up.url, token=page.locator(".notice code").inner_text())
    assert api(as_reader, project)["role"] == "viewer"
    press_twice(page, "revoke")
    expect(visit.card("API tokens")).to_contain_text("You have none")

    for section in ("", "/triggers", "/channels", "/members"):
        page.goto(f"{project}/settings{section}")
        visit.settle()
        expect(page.get_by_role("main")).to_contain_text("Only the project")
        expect(
            page.get_by_role("main").get_by_role("button", name=re.compile("Save|Add|Give|Remove"))
        ).to_have_count(0)


def test_a_fleet_shows_its_queue_and_its_budget(visit, enter, shared_up, project):
    api(shared_up, "/fleets", "POST", name="dear", module="local", monthly_cost=0, max_leases=0)
    run = api(shared_up, f"{project}/runs", "POST", ref="main", fleet="dear")["id"]
    page = enter("/fleets")
    expect(visit.card("dear")).to_contain_text(re.compile("over budget.*Queued runs1"))
    page.get_by_role("link", name="dear").click()
    expect(visit.card("Queue")).to_contain_text(f"run {run} · Held back")

    page.get_by_label("Cost a month").fill("250")
    page.get_by_role("button", name="Save").click()

    expect(visit.card("Queue")).to_contain_text("the fleet dear is paused")
    expect(visit.card("Limits")).to_contain_text("Saved.")
    assert visit.traces("Cost this month")["Budget"]["y"] == [250, 250]
    api(shared_up, f"/runs/{run}/cancel", "POST")
