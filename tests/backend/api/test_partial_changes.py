"""A change names only what it changes, so that it undoes nobody else's."""

import pytest

from support.rows import make_project
from support.team import Api, member
from tailwatch.api.routes import projects as projects_api
from tailwatch.apps.accounts.models import User
from tailwatch.apps.fleets.models import Fleet
from tailwatch.apps.projects.models import Project

pytestmark = pytest.mark.django_db

PUSH = "/projects/shop/triggers/push"


@pytest.fixture
def project():
    return make_project()


@pytest.fixture
def admin(project):
    return Api(User.objects.create_superuser("root"))


def test_a_trigger_keeps_what_is_left_out(admin, project):
    fleet = Fleet.objects.create(name="lab", module="local")
    whole = admin("PUT", PUSH, event="push", paths=["src/**"], budget_seconds=9, fleet=fleet.name)
    changed = member(project, "administrator")("PATCH", PUSH, scenarios=["steady"])
    assert changed == whole | {"scenarios": ["steady"]}
    cleared = {"budget_seconds": None, "fleet": None, "paths": []}
    assert admin("PATCH", PUSH, **cleared) == changed | cleared


def test_a_changed_trigger_is_checked_as_a_whole(admin, project):
    assert "needs `cron`" in admin("PATCH", PUSH, 422, event="schedule")["detail"]
    admin("PATCH", PUSH, 422, paths=None)
    member(project, "administrator")("PATCH", PUSH, 403, fleet="local")


def test_changing_a_removed_trigger_does_not_bring_it_back(admin):
    admin("DELETE", PUSH)
    admin("PATCH", PUSH, 404, event="push")


def test_one_address_is_allowed_changed_or_forbidden(admin, project):
    def change(rates, expect=None):
        return admin("PATCH", "/projects/shop", expect, max_rps_by_url=rates).get("allowed_urls")

    change({"https://a.example": 5, "https://b.example": 6})
    assert change({"https://A.example:443/": None, "https://b.example": 7}) == [
        {"url": "https://b.example", "max_rps": 7}
    ]
    change({"not an address": 1}, 422)
    change({"https://c.example": 0}, 422)
    change({f"https://{number}.example": 1 for number in range(50)}, 422)
    member(project, "administrator")("PATCH", "/projects/shop", 403, max_rps_by_url={})


def test_new_credentials_do_not_undo_a_change_made_while_they_were_tried(admin, monkeypatch):
    monkeypatch.setattr(
        projects_api, "verify_access", lambda _: Project.objects.update(branch="release")
    )
    admin("PATCH", "/projects/shop", token="new-token")
    assert Project.objects.get().branch == "release"
