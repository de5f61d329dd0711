"""The worker's own steps on the `aws` module, with the real provider, against moto."""

import json
import os
import shlex
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from build_tools import providers
from support import cloud_leases, guides
from support.aws import DEBIAN_AMI, REGION, fake_aws
from support.cloud_leases import release, step, use_real_providers
from tailwatch.apps.fleets.models import LeaseState
from tailwatch.core import resources
from tailwatch_workers.leases.terraform import state

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def aws(monkeypatch, settings, tmp_path):
    use_real_providers(monkeypatch, settings, tmp_path)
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


def requested_lease(generators=1, **variables):
    return cloud_leases.requested_lease("aws", variables | {"region": REGION}, generators)


def variables_in_the_guide():
    """Those that the manual gives a newcomer's first fleet."""
    page = Path(__file__).parents[3] / "docs/guide/first-cloud-fleet.md"
    commands = [each.text for each in guides.blocks(page) if each.language == "sh"]
    words = [word for each in commands if " cloud " in each for word in shlex.split(each)]
    given = [after.partition("=") for word, after in pairwise(words) if word == "--var"]
    return {name: json.loads(value) if value[0] == "[" else value for name, _, value in given}


def launches(aws):
    return [call for call in aws.calls if call["Action"] == "RunInstances"]


def test_a_lease_is_applied_and_destroyed_and_nothing_is_left(aws):
    before = aws.everything()
    aws.vcpu_quota = 6
    prices = {"m7a.large": 0.25, "m7a.medium": 0.125}
    lease = requested_lease(generators=2, spot=True, bastion=True, hourly_prices=prices)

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
    assert len(aws.open_spot_requests) == 3
    groups = [call.get("Placement.GroupName") for call in launches(aws)]
    assert groups.count(f"tailwatch-{lease.id}") == 3
    assert not [key for call in launches(aws) for key in call if key.startswith("IamInstanceProf")]
    # EC2 refuses this call for a spot instance, though moto does not.
    changed = {c["InstanceId"] for c in aws.calls if "InstanceInitiatedShutdownBehavior.Value" in c}
    assert changed <= {bastion["InstanceId"]}

    release(lease)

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


def test_defaults_fit_a_new_account_and_a_full_zone_is_left_for_the_next(aws, settings):
    before = aws.everything()
    aws.full_zones = {f"{REGION}a"}
    variables = variables_in_the_guide()
    assert (variables["region"], "nodejs" in variables["packages"]) == (REGION, True)
    # Redaction hides a part of the error's code.
    lease = requested_lease(bastion=True, tags={"team": "Capacity"}, **variables)

    step(lease)

    assert lease.state == LeaseState.READY, lease.error
    assert [vm["Placement"]["AvailabilityZone"] for vm in aws.instances()] == [f"{REGION}b"] * 3
    assert len(launches(aws)) <= 3 * 7 + 3
    assert "zone" not in lease.fleet.variables

    settings.TERRAFORM = "false"
    release(lease)

    assert lease.state == LeaseState.DESTROYED
    assert aws.everything() == before
    assert state.resource_ids(lease.id, "aws_vpc") == []


def test_a_quota_error_is_not_retried_and_says_what_to_do(aws):
    before = aws.everything()
    lease = requested_lease(target_type="c6i.2xlarge", generator_type="c6i.2xlarge")

    step(lease)

    assert lease.state == LeaseState.FAILED
    assert lease.error.startswith("The account's vCPU quota") and "Service Quotas" in lease.error
    assert len(launches(aws)) == 2
    step(lease)
    assert (lease.state, aws.everything()) == (LeaseState.DESTROYED, before)
