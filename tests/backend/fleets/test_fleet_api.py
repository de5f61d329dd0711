import pytest
from django.db import connection
from django.test import Client

from tailwatch.apps.accounts.models import User
from tailwatch.apps.accounts.tokens import issue_token
from tailwatch.apps.alerts.models import Notice
from tailwatch.apps.fleets.models import Fleet, Lease
from tailwatch.apps.projects.models import Project

pytestmark = pytest.mark.django_db

SECRET = "s3cret-value"
OWN = {"main.tf": {"text": f"# {SECRET}"}}
NEW = {"name": "mine", "module": "mine", "files": OWN, "variables": {"token": SECRET}}


def caller(user):
    client = Client(headers={"Authorization": f"Bearer {issue_token(user, 'test')[1]}"})

    def call(method, path, **body):
        send = getattr(client, method)
        data = {} if method == "get" else {"data": body, "content_type": "application/json"}
        return send(f"/api/v1{path}", **data)

    return call


@pytest.fixture
def admin():
    return caller(User.objects.create(username="root", is_superuser=True, email="a@example.com"))


def member(role):
    project = Project.objects.create(name="shop", fleet=Fleet.local())
    user = User.objects.create(username=role)
    project.memberships.create(user=user, role=role)
    return caller(user), project


def test_variables_and_keys_are_in_no_response_and_no_row(admin):
    created = admin("post", "/fleets", **NEW, slack=[f"https://hooks.example.com/{SECRET}"])
    assert (created.status_code, created.json()["variable_names"]) == (201, ["token"])
    check = admin("post", "/fleets/mine/checks")
    lease = Lease.objects.get(id=check.json()["lease_id"])
    assert lease.variables == {"token": SECRET}
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM fleets_fleet f JOIN fleets_lease ON fleet_id = f.id")
        rows = cursor.fetchall()
    listed = admin("get", "/fleets").json()
    assert [each["name"] for each in listed["items"]] == ["local", "mine"]
    seen = f"{created.json()}{check.json()}{listed}{rows}"
    assert lease.public_key in seen
    assert SECRET not in seen
    assert "PRIVATE KEY" not in seen


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"files": None, "module": "../etc"}, "no built-in module '../etc'"),
        ({"files": OWN | {"../x": {"text": ""}}}, "not a path inside"),
        ({"files": OWN | {"/x": {"text": ""}}}, "not a path inside"),
        ({"files": OWN | {"main.tf/x": {"text": ""}}}, "inside a file"),
        ({"files": OWN | {"tailwatch_backend.tf.json": {"text": ""}}}, "Tailwatch uses"),
        ({"files": {"README": {"text": ""}}}, "no .tf file"),
        ({"variables": {"lease_id": SECRET}}, "lease_id is set by Tailwatch"),
        ({"variables": {f"a={SECRET}": 1}}, "a variable's name"),
        ({"monthly_cost": -1}, "monthly_cost"),
        ({"tool": "sh"}, "tool"),
    ],
)
def test_a_bad_fleet_is_refused_with_its_cause(admin, change, cause):
    refused = admin("post", "/fleets", **NEW | change)
    assert refused.status_code == 422
    assert cause in refused.json()["detail"]
    assert SECRET not in refused.json()["detail"]


def test_a_name_is_taken_once(admin):
    assert admin("post", "/fleets", name="local", module="local").status_code == 409


def test_a_change_leaves_the_rest_and_live_leases_alone(admin):
    admin("post", "/fleets", **NEW, monthly_cost=5, max_leases=2)
    lease = Lease.reserve(Fleet.objects.get(name="mine"), None)
    changed = admin("patch", "/fleets/mine", monthly_cost=None).json()
    assert (changed["monthly_cost"], changed["max_leases"]) == (None, 2)
    assert Lease.objects.get().is_fresh
    files = {"main.tf": {"text": "# New"}}
    admin("patch", "/fleets/mine", variables={"token": None, "zone": "b"}, files=files)
    assert Fleet.objects.get(name="mine").variables == {"zone": "b"}
    assert Fleet.objects.get(name="mine").files["main.tf"] == {"text": "# New", "executable": False}
    assert not Lease.objects.get().is_fresh
    assert Lease.objects.get().variables == lease.variables == {"token": SECRET}


def test_a_projects_administrator_manages_no_fleet():
    call, _ = member("administrator")
    lease = Lease.reserve(Fleet.local(), None)
    refusals = [
        call("get", "/fleets"),
        call("post", "/fleets", **NEW),
        call("patch", "/fleets/local", max_leases=9),
        call("post", "/fleets/local/checks"),
        call("get", "/fleet-checks/1/log"),
        call("post", f"/leases/{lease.id}/release", forget=False),
        call("patch", "/projects/shop", fleet="local"),
    ]
    assert {each.status_code for each in refusals} == {403}


@pytest.mark.parametrize(
    ("role", "statuses"), [("viewer", [403, 403, 403, 403]), ("maintainer", [409, 200, 409, 201])]
)
def test_a_maintainer_cancels_a_live_run_and_retries_an_ended_one(role, statuses):
    call, project = member(role)
    run = project.runs.create(cause="manual", ref="main")
    actions = ("retry", "cancel", "cancel", "retry")
    assert [call("post", f"/runs/{run.id}/{each}").status_code for each in actions] == statuses


def test_only_a_stuck_lease_can_be_forgotten(admin):
    lease = Lease.reserve(Fleet.local(), None)
    assert admin("post", f"/leases/{lease.id}/release", forget=True).status_code == 409
    lease.store(stuck=True)
    assert admin("post", f"/leases/{lease.id}/release", forget=True).json()["state"] == "destroyed"
    assert Lease.objects.get().private_key == ""


def test_administrators_and_the_fleets_contacts_each_get_one_notice(admin):
    admin("post", "/fleets", **NEW, emails=["a@example.com", "ops@example.com"])
    User.objects.create(username="other", is_superuser=True, email="b@example.com")
    User.objects.create(username="visitor", email="c@example.com")
    Notice.fan_out(Lease.reserve(Fleet.objects.get(name="mine"), None))
    told = sorted(notice.address for notice in Notice.objects.all())
    assert told == ["a@example.com", "b@example.com", "ops@example.com"]
