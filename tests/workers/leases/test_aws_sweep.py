"""The sweep by tag, the policy's conditions, and the destroys that rest on the sweep."""

import json

import pytest
from botocore.exceptions import ClientError
from django.db import connection, connections

from support import iam
from support.aws import DEBIAN_AMI, REGION, fake_aws, refusal
from support.cloud_leases import release, requested_lease, step
from tailwatch.apps.fleets.models import LeaseState
from tailwatch.core.errors import TailwatchError
from tailwatch_workers.leases import provisioner
from tailwatch_workers.leases.clouds import aws as aws_cloud
from tailwatch_workers.leases.clouds.aws import Aws
from tailwatch_workers.leases.clouds.base import CloudError
from tailwatch_workers.leases.terraform import state
from tailwatch_workers.leases.terraform.command import STATE_SCHEMA

pytestmark = pytest.mark.django_db(transaction=True)

OTHER_LEASE = "0f0e0d0c-0b0a-4908-8706-050403020100"


@pytest.fixture
def aws(monkeypatch, settings, tmp_path):
    settings.HOME = settings.ARTIFACTS = tmp_path
    monkeypatch.setenv("TF_PLUGIN_CACHE_DIR", str(tmp_path / "providers"))
    monkeypatch.setattr(aws_cloud, "_POLL_SECONDS", 1)
    with fake_aws(monkeypatch) as aws:
        yield aws
    with connection.cursor() as cursor:
        cursor.execute(f"DROP SCHEMA IF EXISTS {STATE_SCHEMA} CASCADE")


@pytest.fixture
def lease():
    return requested_lease("aws", {"region": REGION})


@pytest.fixture
def terraform(settings, tmp_path):
    """Gives the worker a shell script for its Terraform."""

    def install(script):
        settings.TERRAFORM = str(tmp_path / "terraform.sh")
        (tmp_path / "terraform.sh").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "terraform.sh").chmod(0o755)

    return install


def sweep(lease):
    return list(Aws(lease).sweep())


def record_as_ready(lease, instance_ids):
    """Writes the row that Terraform's pg backend would, and returns its id."""
    instances = [{"attributes": {"id": each}} for each in instance_ids]
    data = json.dumps({"resources": [{"type": "aws_instance", "instances": instances}]})
    lease.store(state=LeaseState.READY)
    table = f"{STATE_SCHEMA}.states"
    with connection.cursor() as cursor:
        cursor.execute(f"DROP SCHEMA IF EXISTS {STATE_SCHEMA} CASCADE")
        cursor.execute(f"CREATE SCHEMA {STATE_SCHEMA}")
        cursor.execute(f"CREATE TABLE {table} (id bigserial, name text, data text)")
        insert = f"INSERT INTO {table} (name, data) VALUES (%s, %s) RETURNING id"
        cursor.execute(insert, [str(lease.id), data])
        return cursor.fetchone()[0]


def tags(kind, lease):
    tag = {"Key": "tailwatch-lease", "Value": str(lease)}
    return {"TagSpecifications": [{"ResourceType": kind, "Tags": [tag]}]}


def make_vpc(ec2, lease):
    return ec2.create_vpc(CidrBlock="10.77.0.0/24", **tags("vpc", lease))["Vpc"]["VpcId"]


def make_one_of_each(ec2, lease):
    vpc = make_vpc(ec2, lease)
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.77.0.0/24", **tags("subnet", lease))
    subnet = subnet["Subnet"]["SubnetId"]
    gateway = ec2.create_internet_gateway(**tags("internet-gateway", lease))["InternetGateway"]
    ec2.attach_internet_gateway(VpcId=vpc, InternetGatewayId=gateway["InternetGatewayId"])
    table = ec2.create_route_table(VpcId=vpc, **tags("route-table", lease))["RouteTable"]
    ec2.associate_route_table(SubnetId=subnet, RouteTableId=table["RouteTableId"])
    group = ec2.create_security_group(
        GroupName=str(lease), Description="-", VpcId=vpc, **tags("security-group", lease)
    )
    ec2.create_placement_group(GroupName=str(lease), **tags("placement-group", lease))
    ec2.create_volume(AvailabilityZone=f"{REGION}a", Size=1, **tags("volume", lease))
    made = ec2.run_instances(
        ImageId=DEBIAN_AMI,
        MinCount=2,
        MaxCount=2,
        SubnetId=subnet,
        SecurityGroupIds=[group["GroupId"]],
        InstanceMarketOptions={"MarketType": "spot"},
        **tags("instance", lease),
    )
    return [each["InstanceId"] for each in made["Instances"]]


def test_all_of_one_lease_goes_and_another_lease_stays(aws, lease):
    make_one_of_each(aws.ec2, OTHER_LEASE)
    others = aws.everything()
    make_one_of_each(aws.ec2, lease.id)
    made = aws.everything() - others | {str(lease.id)}

    deleted = sweep(lease)

    assert aws.everything() == others
    assert len(deleted) == 9
    assert set(deleted) <= made
    assert sweep(lease) == []
    assert aws.denied == set()


def test_the_policy_lets_a_worker_change_and_claim_nothing_that_has_no_tag(aws):
    vpc = aws.ec2.create_vpc(CidrBlock="10.0.0.0/24")["Vpc"]["VpcId"]
    group = aws.ec2.create_security_group(GroupName="theirs", Description="-", VpcId=vpc)["GroupId"]
    (vm,) = aws.ec2.run_instances(ImageId=DEBIAN_AMI, MinCount=1, MaxCount=1)["Instances"]
    worker = aws_cloud._ec2(REGION, None)
    for call in [
        lambda: worker.terminate_instances(InstanceIds=[vm["InstanceId"]]),
        lambda: worker.delete_vpc(VpcId=vpc),
        lambda: worker.authorize_security_group_ingress(GroupId=group, CidrIp="0.0.0.0/0"),
        lambda: worker.create_tags(Resources=[vpc], Tags=[{"Key": "tailwatch-lease", "Value": ""}]),
    ]:
        with pytest.raises(ClientError, match="UnauthorizedOperation"):
            call()


def test_what_is_still_in_use_is_tried_again(aws, lease):
    vpc = make_vpc(aws.ec2, lease.id)
    answers = iter([refusal("DependencyViolation", "not yet"), None])
    aws.intercept = lambda form: form["Action"] == "DeleteVpc" and next(answers)

    assert sweep(lease) == [vpc]
    assert vpc not in aws.everything()


@pytest.mark.parametrize("code", ["DependencyViolation", "UnauthorizedOperation"])
def test_a_lasting_refusal_names_its_cause(aws, lease, monkeypatch, code):
    monkeypatch.setattr(aws_cloud, "DELETE_TIMEOUT_SECONDS", 0)
    make_vpc(aws.ec2, lease.id)
    aws.intercept = lambda form: form["Action"] == "DeleteVpc" and refusal(code, "no")

    with pytest.raises(CloudError, match=f"{REGION}.*{code}.*DeleteVpc"):
        sweep(lease)


def test_a_vm_that_cannot_be_terminated_spares_no_other(aws, lease):
    protected, _ = make_one_of_each(aws.ec2, lease.id)
    aws.intercept = lambda form: (
        protected in form.values() and refusal("OperationNotPermitted", "It is protected")
    )

    with pytest.raises(CloudError, match="It is protected"):
        sweep(lease)

    assert [vm["InstanceId"] for vm in aws.instances()] == [protected]


def test_missing_credentials_are_an_error_and_not_an_empty_account(aws, lease, monkeypatch):
    with pytest.raises(CloudError, match="absent"):
        sweep(requested_lease("aws", {"region": REGION, "profile": "absent"}))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(CloudError, match="credentials"):
        sweep(lease)


def test_aws_is_not_asked_without_a_reason(aws, lease):
    assert sweep(requested_lease("aws", {})) == []
    lease.files = {"main.tf": {"text": "", "executable": False}}
    provisioner.Provisioner(lease, print).sweep()
    assert aws.calls == []


@pytest.mark.parametrize("broken", ["init", "destroy", "program", "cleaning", "old policy"])
def test_whatever_fails_first_the_sweep_destroys_the_lease(
    aws, lease, terraform, settings, monkeypatch, broken
):
    before = aws.everything()
    record_as_ready(lease, make_one_of_each(aws.ec2, lease.id))
    terraform(f'[ "$1" != {"init" if broken == "init" else "destroy"} ]')
    if broken == "program":
        settings.TERRAFORM = "not-installed"
    elif broken == "cleaning":
        lease.store(outputs={"hosts": []})
        monkeypatch.setattr(provisioner, "clean", lambda _: 1 / 0)
    elif broken == "old policy":
        kept = (s for s in iam.documented_policy()["Statement"] if "Spot" not in s["Sid"])
        aws.policy = {"Statement": list(kept)}
        before |= aws.open_spot_requests

    release(lease)

    assert (lease.state, aws.everything()) == (LeaseState.DESTROYED, before)
    assert state.resource_ids(lease.id, "aws_instance") == []


def test_a_recorded_vm_that_lost_its_tag_keeps_the_lease_and_makes_it_stuck(aws, lease, terraform):
    vms = make_one_of_each(aws.ec2, lease.id)
    record_as_ready(lease, vms)
    aws.ec2.delete_tags(Resources=vms[:1], Tags=[{"Key": "tailwatch-lease"}])
    terraform("false")

    for _ in range(3):
        with pytest.raises(TailwatchError, match="UnauthorizedOperation"):
            release(lease)

    assert lease.stuck and lease.state == LeaseState.READY
    assert state.resource_ids(lease.id, "aws_instance") == vms


def test_a_lease_is_swept_but_kept_while_another_terraform_has_it(aws, lease, terraform):
    row = record_as_ready(lease, make_one_of_each(aws.ec2, lease.id))
    terraform("false")
    other = connections.create_connection("default")
    try:
        other.cursor().execute("SELECT pg_advisory_lock(%s)", [row])
        with pytest.raises(TailwatchError, match="still at work"):
            release(lease)
        assert aws.instances() == []
        other.cursor().execute("SELECT pg_advisory_unlock_all()")
    finally:
        other.close()

    release(lease)
    assert lease.state == LeaseState.DESTROYED


def test_an_apply_killed_before_it_saved_its_state_waits_for_a_sweep(aws, lease, terraform):
    made = json.dumps({"@message": "aws_vpc.lease: Creation complete after 1s [id=vpc-1]"})
    terraform(f"[ $1 != apply ] || {{ echo '{made}'; kill -KILL $$; }}")
    step(lease)
    make_one_of_each(aws.ec2, lease.id)
    aws.intercept = lambda form: refusal("RequestExpired", "The credentials have expired")

    with pytest.raises(TailwatchError, match="RequestExpired"):
        release(lease)

    aws.intercept = lambda form: None
    release(lease)
    assert (lease.state, aws.instances()) == (LeaseState.DESTROYED, [])


def test_an_apply_without_credentials_says_so_and_holds_no_place(
    aws, lease, terraform, monkeypatch
):
    message = "Error: No valid credential sources found"
    error = json.dumps({"@message": message, "diagnostic": {"severity": "error"}})
    terraform(f"[ $1 != apply ] || {{ echo '{error}'; exit 1; }}")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")

    step(lease)
    assert "--http-put-response-hop-limit 2" in lease.error

    step(lease)
    assert lease.state == LeaseState.DESTROYED
