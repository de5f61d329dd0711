"""The worker's own steps on the `gcp` module, with the real provider, against a stand-in."""

import json

import pytest

from support import cloud_leases
from support.cloud_leases import release, step, use_real_providers
from support.gcp import PROJECT, REGION, ZONES, fake_gcp, refusal
from tailwatch.apps.fleets.models import LeaseState
from tailwatch_workers.leases.clouds import gcp as gcp_cloud
from tailwatch_workers.leases.clouds.base import CloudError
from tailwatch_workers.leases.clouds.gcp import Gcp

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def gcp(monkeypatch, settings, tmp_path):
    use_real_providers(monkeypatch, settings, tmp_path)
    monkeypatch.setattr(gcp_cloud, "_POLL_SECONDS", 0.01)
    with fake_gcp(monkeypatch) as gcp:
        yield gcp
    assert gcp.denied == set()


def requested_lease(generators=1, **variables):
    variables |= {"project": PROJECT, "zone": ZONES[1]}
    return cloud_leases.requested_lease("gcp", variables, generators)


def plant_vm(gcp, lease, role):
    path = f"zones/{ZONES[1]}/instances/tailwatch-{lease.id}-{role}"
    gcp.resources[path] = {}
    return path


def test_a_full_zone_is_left_for_the_next_and_terraform_destroys_all(gcp):
    gcp.full_zones = {ZONES[1]}
    lease = requested_lease(spot=True)

    step(lease)

    assert lease.state == LeaseState.READY, lease.error
    assert [path.split("/")[1] for path in gcp.vms()] == [ZONES[0]] * 2
    made = {path for path in gcp.resources if "/disks/" not in path}
    gcp.calls.clear()

    release(lease)

    assert (lease.state, gcp.resources) == (LeaseState.DESTROYED, {})
    # Once by Terraform, and once by the sweep, which then finds nothing.
    assert [gcp.calls.count(("DELETE", path)) for path in made] == [2] * len(made)


def test_the_sweep_alone_removes_all_that_the_module_can_make(gcp, settings):
    other = plant_vm(gcp, requested_lease(), "target")
    lease = requested_lease(generators=2, bastion=True, builder_type="c2d-highcpu-8")
    step(lease)
    assert (lease.state, len(gcp.vms())) == (LeaseState.READY, 6), lease.error

    settings.TERRAFORM = "false"
    release(lease)

    assert (lease.state, list(gcp.resources)) == (LeaseState.DESTROYED, [other])


def test_a_quota_error_is_not_tried_in_other_zones_and_says_what_to_do(gcp):
    gcp.vm_quota = 1
    lease = requested_lease()

    step(lease)

    assert lease.error.startswith("The project's quota") and "C2D_CPUS" in lease.error
    assert gcp.calls.count(("POST", f"zones/{ZONES[1]}/instances")) == 2
    assert ("GET", f"regions/{REGION}") not in gcp.calls
    step(lease)
    assert (lease.state, gcp.resources) == (LeaseState.DESTROYED, {})


@pytest.mark.parametrize(("variables", "tries"), [({}, 3), ({"other_zones": "false"}, 1)])
def test_each_allowed_zone_is_tried_once(gcp, settings, tmp_path, variables, tries):
    message = "The zone does not have enough resources available to fulfill the request."
    error = json.dumps({"@message": message, "diagnostic": {"severity": "error"}})
    script = tmp_path / "terraform.sh"
    script.write_text(
        f"#!/bin/sh\n[ $1 = apply ] || exit 0\necho '{error}'\n"
        f"grep -o '{REGION}-.' tailwatch.auto.tfvars.json >>{tmp_path}/zones\nexit 1\n"
    )
    script.chmod(0o755)
    settings.TERRAFORM = str(script)
    lease = requested_lease(**variables)

    step(lease)

    assert lease.error.startswith("The cloud has no capacity")
    assert (tmp_path / "zones").read_text().split() == [ZONES[1], ZONES[0], ZONES[2]][:tries]


def test_a_vm_that_is_starting_is_waited_for_and_a_refusal_spares_no_other(gcp):
    lease = requested_lease()
    target, generator = plant_vm(gcp, lease, "target"), plant_vm(gcp, lease, "generator-0")
    answers = {
        target: iter([refusal(400, "invalid", "It is protected against deletion.")]),
        generator: iter([refusal(400, "resourceNotReady", "It is not ready."), None]),
    }
    gcp.intercept = lambda method, path: path in answers and next(answers[path])

    with pytest.raises(CloudError, match=r"target.*protected against deletion"):
        list(Gcp(lease).sweep())

    assert gcp.vms() == [target]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("variable", "is_file"),
    [
        ("GOOGLE_APPLICATION_CREDENTIALS", True),
        ("GOOGLE_CREDENTIALS", True),
        ("GOOGLE_CREDENTIALS", False),
    ],
)
def test_the_sweep_takes_the_providers_credentials(gcp, monkeypatch, tmp_path, variable, is_file):
    lease, key = requested_lease(), tmp_path / "key.json"
    vm = plant_vm(gcp, lease, "target")
    monkeypatch.delenv("GOOGLE_OAUTH_ACCESS_TOKEN")
    monkeypatch.setenv(variable, str(key))
    with pytest.raises(CloudError, match=r"key\.json"):
        list(Gcp(lease).sweep())

    key.write_text(gcp.service_account_key())
    monkeypatch.setenv(variable, str(key) if is_file else key.read_text())
    assert list(Gcp(lease).sweep()) == [vm]
