"""The worker's own steps on the `aws` module, with the real provider, against moto."""

import json
import os
from contextlib import suppress

import psutil
import pytest

from build_tools import providers
from support.aws import DEBIAN_AMI, REGION, fake_aws
from tailwatch import resources
from tailwatch.fleets.models import Fleet, Lease, LeaseState
from tailwatch.steps import claimed
from tailwatch_workers.leases import provisioner
from tailwatch_workers.leases.lifecycle import advance_lease

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def aws(monkeypatch, settings, tmp_path):
    settings.TERRAFORM = str(providers.terraform())
    settings.HOME = settings.ARTIFACTS = tmp_path
    for name, value in providers.offline_env(tmp_path).items():
        monkeypatch.setenv(name, value)
    # moto boots nothing, and its made-up addresses must not be dialled.
    monkeypatch.setattr(provisioner, "clean", lambda *_: [])
    with fake_aws(monkeypatch) as aws:
        module = providers.copy_module(resources.terraform_modules_dir() / "aws", tmp_path)
        url = os.environ["AWS_ENDPOINT_URL"]
        endpoints = dict.fromkeys(["ec2", "iam", "sts"], url)
        loopback = {"skip_metadata_api_check": "true", "endpoints": endpoints}
        (module / "test_override.tf.json").write_text(json.dumps({"provider": {"aws": loopback}}))
        monkeypatch.setattr(resources, "terraform_modules_dir", lambda: tmp_path)
        yield aws
    # The provider asks for this when it reads an image, and does without.
    assert aws.denied <= {"GetInstanceUefiData"}


def requested_lease(**variables):
    variables |= {"region": REGION, "allowed_cidrs": ["203.0.113.7/32"]}
    fleet = Fleet.objects.create(name="cloud", module="aws", generators=2, variables=variables)
    lease = Lease.reserve(fleet, None)
    lease.request()
    return lease


def step(lease):
    with claimed(Lease, lease.id) as claim:
        advance_lease(claim)
    lease.refresh_from_db()


def test_a_lease_is_applied_and_destroyed_and_nothing_is_left(aws):
    before = aws.everything()
    prices = {"c6i.xlarge": 0.25, "t3.micro": 0.125}
    lease = requested_lease(spot=True, bastion=True, hourly_prices=prices)

    step(lease)

    assert lease.state == LeaseState.READY, lease.error
    assert (lease.machines, lease.hourly_cost) == (4, 0.875)
    vms = {vm["PrivateIpAddress"]: vm for vm in aws.instances()}
    hosts = [vms.pop(host["address"]) for host in lease.outputs["hosts"]]
    (bastion,) = vms.values()
    assert bastion["PublicIpAddress"] == lease.outputs["bastion"]["address"]
    assert "InstanceLifecycle" not in bastion
    for vm in hosts:
        assert (vm["InstanceLifecycle"], vm["ImageId"]) == ("spot", DEBIAN_AMI)
        tags = {tag["Key"]: tag["Value"] for tag in vm["Tags"]}
        assert tags["tailwatch-lease"] == str(lease.id)
        assert tags["tailwatch-expires-at"] == f"{lease.expires_at:%Y-%m-%dT%H:%M:%SZ}"
    launches = [call for call in aws.calls if call["Action"] == "RunInstances"]
    assert sum(call.get("Placement.GroupName") == f"tailwatch-{lease.id}" for call in launches) == 3
    assert not [key for call in launches for key in call if key.startswith("IamInstanceProfile")]
    # EC2 refuses this call for a spot instance, though moto does not.
    changed = {c["InstanceId"] for c in aws.calls if "InstanceInitiatedShutdownBehavior.Value" in c}
    assert changed <= {bastion["InstanceId"]}

    lease.release()
    step(lease)

    assert lease.state == LeaseState.DESTROYED
    assert aws.everything() == before
    deletions = [c for c in aws.calls if c["Action"].startswith(("Delete", "Terminate"))]
    assert all("terraform-provider-aws" in call["agent"] for call in deletions)


def test_what_a_killed_apply_left_outside_the_state_is_removed(aws):
    def kill_terraform_as_it_launches_a_vm(form):
        if form["Action"] == "RunInstances":
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if child.name().startswith("terraform"):
                        child.kill()

    before = aws.everything()
    aws.intercept = kill_terraform_as_it_launches_a_vm
    lease = requested_lease()

    step(lease)

    aws.intercept = lambda form: None
    assert lease.state == LeaseState.FAILED
    assert aws.instances(), lease.error

    step(lease)

    assert lease.state == LeaseState.DESTROYED
    assert aws.everything() == before
    terminations = [call for call in aws.calls if call["Action"] == "TerminateInstances"]
    assert all("Boto3" in call["agent"] for call in terminations)
