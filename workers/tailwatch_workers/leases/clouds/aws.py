"""EC2. The sweep goes by the lease's tag, since a killed apply records only some resources."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from botocore.exceptions import BotoCoreError, ClientError

from tailwatch.apps.fleets.models import Lease
from tailwatch_workers.leases.clouds.base import DELETE_TIMEOUT_SECONDS, CloudError
from tailwatch_workers.leases.terraform import state

if TYPE_CHECKING:
    from types_boto3_ec2 import EC2Client
    from types_boto3_ec2.type_defs import FilterTypeDef, InstanceTypeDef

LEASE_TAG = "tailwatch-lease"
# A terminated instance holds on to its subnet, security groups and public address for a while.
_IN_USE = ("DependencyViolation", "InvalidPlacementGroup.InUse", "VolumeInUse")
_POLL_SECONDS = 5

_Step = tuple[str, Callable[[], object]]


class Aws:
    NO_CAPACITY: ClassVar = re.compile(
        r"Insufficient(Instance|Volume)?Capacity|UnfulfillableCapacity"
        r"|not supported in your requested Availability Zone"
    )
    ADVICE: ClassVar = {
        re.compile("VcpuLimitExceeded|MaxSpotInstanceCountExceeded"): (
            "The account's vCPU quota in this region is too small for this lease. Ask for more in "
            "AWS's Service Quotas (Amazon EC2: Running On-Demand Standard instances, or All "
            "Standard Spot Instance Requests), or use smaller instance types, fewer --generators "
            "or a lower --max-leases."
        ),
        # RequestLimitExceeded is throttling, which passes.
        re.compile(r"api error (?!Request)\w+LimitExceeded"): (
            "A quota of the account in this region is used up. Ask for more in AWS's Service "
            "Quotas, delete what is not in use, or lower --max-leases."
        ),
        re.compile("No valid credential sources found|failed to get shared config profile"): (
            "The worker has no AWS credentials. Give it keys, or a profile and its files. A worker "
            "in a container gets its instance's role only if the instance allows two hops: run "
            "`aws ec2 modify-instance-metadata-options --instance-id ID "
            "--http-put-response-hop-limit 2`."
        ),
    }

    def __init__(self, lease: Lease) -> None:
        self._lease = lease

    def sweep(self) -> Iterator[str]:
        lease = self._lease
        region, profile = lease.variables.get("region"), lease.variables.get("profile")
        # With no region, an apply cannot have begun.
        if not region:
            return
        tagged: list[FilterTypeDef] = [{"Name": f"tag:{LEASE_TAG}", "Values": [str(lease.id)]}]
        try:
            ec2 = _ec2(str(region), str(profile) if profile else None)
            instances = _instances(ec2, tagged)
            # The state is dropped after a sweep, so a VM that lost its tag must not be missed.
            if recorded := state.resource_ids(lease.id, "aws_instance"):
                instances |= _instances(ec2, [{"Name": "instance-id", "Values": recorded}])
            _terminate(ec2, instances)
            yield from instances
            for name, delete in _deletions(ec2, tagged):
                _retry_while_in_use(delete)
                yield name
        except (BotoCoreError, ClientError) as error:
            cause = f"Could not remove the lease's resources in {region}: {error}"
            raise CloudError(cause) from None

    def other_zones(self) -> list[str]:
        """The module lists the zones that offer its types, or only the fleet's own `zone`."""
        return list(state.output(self._lease.id, "zones") or [])[1:]


def _ec2(region: str, profile: str | None) -> "EC2Client":
    # Slow to import, and most workers never meet AWS.
    import boto3
    from botocore.config import Config

    config = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard"})
    return boto3.Session(region_name=region, profile_name=profile).client("ec2", config=config)


def _instances(ec2: "EC2Client", filters: "list[FilterTypeDef]") -> "dict[str, InstanceTypeDef]":
    return {
        instance["InstanceId"]: instance
        for page in ec2.get_paginator("describe_instances").paginate(Filters=filters)
        for reservation in page["Reservations"]
        for instance in reservation["Instances"]
        if instance["State"]["Name"] != "terminated"
    }


def _terminate(ec2: "EC2Client", instances: "dict[str, InstanceTypeDef]") -> None:
    refusals = []
    # One by one, since EC2 refuses a whole list for one protected instance.
    for instance_id, instance in instances.items():
        try:
            ec2.terminate_instances(InstanceIds=[instance_id])
        except ClientError as error:
            refusals.append(error)
        if request := instance.get("SpotInstanceRequestId"):
            # EC2 closes it by itself, but until then it counts against the next lease's quota.
            with suppress(ClientError):
                ec2.cancel_spot_instance_requests(SpotInstanceRequestIds=[request])
    if refusals:
        raise refusals[0]
    if instances:
        ec2.get_waiter("instance_terminated").wait(
            InstanceIds=list(instances),
            WaiterConfig={
                "Delay": _POLL_SECONDS,
                "MaxAttempts": DELETE_TIMEOUT_SECONDS // _POLL_SECONDS,
            },
        )


def _deletions(ec2: "EC2Client", tagged: "list[FilterTypeDef]") -> Iterator[_Step]:
    """Yields deletions in dependency order. Each kind is listed once earlier kinds are gone."""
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
            _retry_while_in_use(partial(ec2.disassociate_route_table, AssociationId=link_id))
        table_id = table["RouteTableId"]
        yield table_id, partial(ec2.delete_route_table, RouteTableId=table_id)
    for subnet in ec2.describe_subnets(Filters=tagged)["Subnets"]:
        yield subnet["SubnetId"], partial(ec2.delete_subnet, SubnetId=subnet["SubnetId"])
    for gateway in ec2.describe_internet_gateways(Filters=tagged)["InternetGateways"]:
        gateway_id = gateway["InternetGatewayId"]
        for attachment in gateway["Attachments"]:
            detach = partial(ec2.detach_internet_gateway, InternetGatewayId=gateway_id)
            _retry_while_in_use(partial(detach, VpcId=attachment["VpcId"]))
        yield gateway_id, partial(ec2.delete_internet_gateway, InternetGatewayId=gateway_id)
    for vpc in ec2.describe_vpcs(Filters=tagged)["Vpcs"]:
        yield vpc["VpcId"], partial(ec2.delete_vpc, VpcId=vpc["VpcId"])


def _retry_while_in_use(delete: Callable[[], object]) -> None:
    deadline = time.monotonic() + DELETE_TIMEOUT_SECONDS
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
