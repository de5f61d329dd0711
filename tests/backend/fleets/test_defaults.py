"""What a new fleet gets unasked, and what a stored one keeps when the defaults change."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.test import Client
from django.utils import timezone

from tailwatch.apps.accounts.models import User
from tailwatch.apps.accounts.tokens import issue_token
from tailwatch.apps.fleets.models import Fleet, Lease

pytestmark = pytest.mark.django_db

OWN = {"main.tf": {"text": "", "executable": False}}


@pytest.fixture
def post():
    user = User.objects.create(username="root", is_superuser=True)
    client = Client(headers={"Authorization": f"Bearer {issue_token(user, 'test')[1]}"})
    return lambda path, **body: client.post(f"/api/v1{path}", body, "application/json")


@pytest.mark.parametrize(
    ("fields", "hours"),
    [
        ({"module": "aws"}, 100),
        ({"module": "gcp", "monthly_cost": None}, 100),
        ({"module": "mine", "files": OWN}, 100),
        ({"module": "aws", "monthly_vm_hours": 0}, 0),
        ({"module": "aws", "monthly_vm_hours": None}, None),
        ({"module": "aws", "monthly_cost": 50}, None),
        ({"module": "static"}, None),
    ],
)
def test_a_fleet_that_may_cost_money_has_a_limit_unless_one_is_chosen(post, fields, hours):
    assert post("/fleets", name="new", **fields).json()["monthly_vm_hours"] == hours


def test_the_default_limit_binds_with_no_price(post, monkeypatch):
    now = timezone.now().replace(day=20)
    monkeypatch.setattr(timezone, "now", lambda: now)
    post("/fleets", name="cloud", module="aws")
    lease = Lease.reserve(Fleet.objects.get(name="cloud"), None)
    lease.store(requested_at=now - timedelta(hours=50))
    lease.mark_destroyed()

    refused = post("/fleets/cloud/checks")

    assert refused.status_code == 409
    assert "has used its 100 VM hours" in refused.json()["detail"]


def test_stored_aws_fleets_and_their_leases_keep_their_machines():
    stored = Fleet.objects.create(name="a", module="aws", variables={"target_type": "c7g.large"})
    own = Fleet.objects.create(name="b", module="aws", files=OWN)
    google = Fleet.objects.create(name="c", module="gcp")
    live, destroyed = Lease.reserve(stored, None), Lease.reserve(stored, None)
    destroyed.mark_destroyed()

    migration = import_module("tailwatch_migrations.fleets.0006_keep_aws_instance_types")
    migration.keep_instance_types(apps, None)

    for row in (stored, own, google, live, destroyed):
        row.refresh_from_db()
    kept = {"target_type": "c7g.large", "generator_type": "c6i.xlarge", "bastion_type": "t3.micro"}
    assert stored.variables == live.variables == kept
    assert own.variables == google.variables == destroyed.variables == {}
    assert live.is_fresh
