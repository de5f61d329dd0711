"""Deletes what carries a lease's tag, since a killed apply leaves resources outside the state."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING
from uuid import UUID

from botocore.exceptions import BotoCoreError, ClientError

from tailwatch.errors import TailwatchError

if TYPE_CHECKING:
    from types_boto3_ec2 import EC2Client
    from types_boto3_ec2.type_defs import FilterTypeDef

LEASE_TAG = "tailwatch-lease"
# A terminated instance holds on to its subnet, security groups and public address for a while.
_IN_USE = ("DependencyViolation", "InvalidPlacementGroup.InUse", "VolumeInUse")
_PATIENCE_SECONDS = 300
_POLL_SECONDS = 5

_Step = tuple[str, Callable[[], object]]


class LeftoversError(TailwatchError):
    pass


def remove_leftovers(module: str, variables: Mapping[str, object], lease_id: str) -> list[str]:
    """Returns the ids of what it deleted, whether Terraform knew of them or not."""
    # With no region, apply cannot have begun.
    if module != "aws" or not variables.get("region"):
        return []
    # Filters take wildcards, so anything but a UUID could match other leases.
    tagged: list[FilterTypeDef] = [{"Name": f"tag:{LEASE_TAG}", "Values": [str(UUID(lease_id))]}]
    profile = str(variables["profile"]) if variables.get("profile") else None
    deleted = []
    try:
        ec2 = _ec2(str(variables["region"]), profile)
        deleted += _terminate_instances(ec2, tagged)
        for name, delete in _deletions(ec2, tagged):
            _patiently(delete)
            deleted.append(name)
    except (BotoCoreError, ClientError) as error:
        cause = f"Could not remove the lease's leftovers in {variables['region']}: {error}"
        raise LeftoversError(cause) from None
    return deleted


def _ec2(region: str, profile: str | None) -> "EC2Client":
    # Slow to import, and most workers never meet AWS.
    import boto3
    from botocore.config import Config

    config = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard"})
    return boto3.Session(region_name=region, profile_name=profile).client("ec2", config=config)


def _terminate_instances(ec2: "EC2Client", tagged: "list[FilterTypeDef]") -> list[str]:
    ids = [
        instance["InstanceId"]
        for page in ec2.get_paginator("describe_instances").paginate(Filters=tagged)
        for reservation in page["Reservations"]
        for instance in reservation["Instances"]
        if instance["State"]["Name"] != "terminated"
    ]
    if ids:
        ec2.terminate_instances(InstanceIds=ids)
        ec2.get_waiter("instance_terminated").wait(
            InstanceIds=ids,
            WaiterConfig={
                "Delay": _POLL_SECONDS,
                "MaxAttempts": _PATIENCE_SECONDS // _POLL_SECONDS,
            },
        )
    return ids


def _deletions(ec2: "EC2Client", tagged: "list[FilterTypeDef]") -> Iterator[_Step]:
    """In the order that EC2 allows. Each kind is listed once the kinds before it are gone."""
    for volume in ec2.describe_volumes(Filters=tagged)["Volumes"]:
        if volume["State"] not in ("deleting", "deleted"):
            yield volume["VolumeId"], partial(ec2.delete_volume, VolumeId=volume["VolumeId"])
    for placement in ec2.describe_placement_groups(Filters=tagged)["PlacementGroups"]:
        if placement["State"] not in ("deleting", "deleted"):
            name = placement["GroupName"]
            yield name, partial(ec2.delete_placement_group, GroupName=name)
    for group in ec2.describe_security_groups(Filters=tagged)["SecurityGroups"]:
        yield group["GroupId"], partial(ec2.delete_security_group, GroupId=group["GroupId"])
    for table in ec2.describe_route_tables(Filters=tagged)["RouteTables"]:
        for link in table["Associations"]:
            link_id = link["RouteTableAssociationId"]
            _patiently(partial(ec2.disassociate_route_table, AssociationId=link_id))
        table_id = table["RouteTableId"]
        yield table_id, partial(ec2.delete_route_table, RouteTableId=table_id)
    for subnet in ec2.describe_subnets(Filters=tagged)["Subnets"]:
        yield subnet["SubnetId"], partial(ec2.delete_subnet, SubnetId=subnet["SubnetId"])
    for gateway in ec2.describe_internet_gateways(Filters=tagged)["InternetGateways"]:
        gateway_id = gateway["InternetGatewayId"]
        for attachment in gateway["Attachments"]:
            detach = partial(ec2.detach_internet_gateway, InternetGatewayId=gateway_id)
            _patiently(partial(detach, VpcId=attachment["VpcId"]))
        yield gateway_id, partial(ec2.delete_internet_gateway, InternetGatewayId=gateway_id)
    for vpc in ec2.describe_vpcs(Filters=tagged)["Vpcs"]:
        yield vpc["VpcId"], partial(ec2.delete_vpc, VpcId=vpc["VpcId"])


def _patiently(delete: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            delete()
            return
        except ClientError as error:
            code = error.response["Error"]["Code"]
            # EC2's lists lag, and can name what was deleted a moment ago.
            if code.endswith((".NotFound", ".Unknown", ".NotAttached")):
                return
            if code not in _IN_USE or time.monotonic() > deadline:
                raise
        time.sleep(_POLL_SECONDS)
