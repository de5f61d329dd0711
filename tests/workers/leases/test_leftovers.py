import uuid

import pytest

from support.aws import DEBIAN_AMI, REGION, fake_aws, refusal
from tailwatch_workers.leases import leftovers
from tailwatch_workers.leases.leftovers import LeftoversError, remove_leftovers

LEASE = str(uuid.uuid4())
VARIABLES = {"region": REGION}


@pytest.fixture
def aws(monkeypatch):
    monkeypatch.setattr(leftovers, "_POLL_SECONDS", 1)
    with fake_aws(monkeypatch) as aws:
        yield aws


def tags(kind, lease):
    tag = {"Key": "tailwatch-lease", "Value": lease}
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
        GroupName=lease, Description="-", VpcId=vpc, **tags("security-group", lease)
    )
    ec2.create_placement_group(GroupName=lease, **tags("placement-group", lease))
    ec2.create_volume(AvailabilityZone=f"{REGION}a", Size=1, **tags("volume", lease))
    ec2.run_instances(
        ImageId=DEBIAN_AMI,
        MinCount=2,
        MaxCount=2,
        SubnetId=subnet,
        SecurityGroupIds=[group["GroupId"]],
        **tags("instance", lease),
    )


def test_all_of_one_lease_goes_and_another_lease_stays(aws):
    make_one_of_each(aws.ec2, str(uuid.uuid4()))
    others = aws.everything()
    make_one_of_each(aws.ec2, LEASE)
    made = aws.everything() - others

    deleted = remove_leftovers("aws", VARIABLES, LEASE)

    assert aws.everything() == others
    assert len(deleted) == 9
    assert set(deleted) <= made
    assert remove_leftovers("aws", VARIABLES, LEASE) == []


def test_what_is_still_in_use_is_tried_again(aws):
    vpc = make_vpc(aws.ec2, LEASE)
    answers = iter([refusal("DependencyViolation", "not yet"), None])
    aws.intercept = lambda form: form["Action"] == "DeleteVpc" and next(answers)

    assert remove_leftovers("aws", VARIABLES, LEASE) == [vpc]
    assert vpc not in aws.everything()


@pytest.mark.parametrize("code", ["DependencyViolation", "UnauthorizedOperation"])
def test_a_lasting_refusal_names_its_cause(aws, monkeypatch, code):
    monkeypatch.setattr(leftovers, "_PATIENCE_SECONDS", 0)
    make_vpc(aws.ec2, LEASE)
    aws.intercept = lambda form: form["Action"] == "DeleteVpc" and refusal(code, "no")

    with pytest.raises(LeftoversError, match=f"{REGION}.*{code}.*DeleteVpc"):
        remove_leftovers("aws", VARIABLES, LEASE)


def test_missing_credentials_are_an_error_and_not_an_empty_account(aws, monkeypatch):
    with pytest.raises(LeftoversError, match="absent"):
        remove_leftovers("aws", VARIABLES | {"profile": "absent"}, LEASE)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(LeftoversError, match="credentials"):
        remove_leftovers("aws", VARIABLES, LEASE)


def test_aws_is_not_asked_without_a_reason(aws):
    assert remove_leftovers("local", VARIABLES, LEASE) == []
    assert remove_leftovers("aws", {}, LEASE) == []
    with pytest.raises(ValueError, match="UUID"):
        remove_leftovers("aws", VARIABLES, "*")
    assert aws.calls == []
