"""IAM's decision on an EC2 call, for the part of the policy language that aws/policy.json uses.

A call is allowed only if each resource that it acts on is. Which resources those are follows
AWS's Service Authorization Reference for EC2.
"""

import json
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from tailwatch.core import resources

_TYPES = {
    "ami": "image",
    "i": "instance",
    "igw": "internet-gateway",
    "rtb": "route-table",
    "sg": "security-group",
    "sir": "spot-instances-request",
    "subnet": "subnet",
    "vol": "volume",
    "vpc": "vpc",
}
_ID = re.compile(rf"({'|'.join(_TYPES)})-[0-9a-f]+")
# What a call makes has no tags yet when IAM looks at it.
_MADE = {
    "AuthorizeSecurityGroupEgress": ["security-group-rule"],
    "AuthorizeSecurityGroupIngress": ["security-group-rule"],
    "CreateInternetGateway": ["internet-gateway"],
    "CreatePlacementGroup": ["placement-group"],
    "CreateRouteTable": ["route-table"],
    "CreateSecurityGroup": ["security-group"],
    "CreateSubnet": ["subnet"],
    "CreateVpc": ["vpc"],
    "RunInstances": ["instance", "network-interface", "volume"],
}


@dataclass(frozen=True)
class Access:
    action: str
    arn: str
    context: dict = field(default_factory=dict)


def documented_policy():
    return json.loads((resources.terraform_modules_dir() / "aws/policy.json").read_text())


def accesses(form, tags_of, linked_by):
    """All that IAM checks for one call. `linked_by` gives an association's table and subnet."""

    def existing(kind, name):
        tags = {f"aws:ResourceTag/{key}": value for key, value in tags_of(name).items()}
        return Access(action, _arn(kind, name), tags)

    action = form["Action"]
    if action.startswith(("Describe", "Get")):
        return [Access(action, "*")]
    ids = [*form.values(), *linked_by(form.get("AssociationId"))]
    found = [existing(_TYPES[match[1]], match[0]) for match in map(_ID.fullmatch, ids) if match]
    if action == "DeletePlacementGroup":
        found.append(existing("placement-group", form["GroupName"]))
    found += [Access(action, _arn(kind, "*")) for kind in _MADE.get(action, [])]
    found += [
        Access("CreateTags", _arn(kind, "*"), {"ec2:CreateAction": action})
        for key, kind in form.items()
        if re.fullmatch(r"TagSpecification\.\d+\.ResourceType", key)
    ]
    return found or [Access(action, "*")]


def allows(policy, access):
    return any(_applies(statement, access) for statement in policy["Statement"])


def _applies(statement, access):
    conditions = statement.get("Condition", {})
    assert statement["Effect"] == "Allow" and set(conditions) <= {"Null"}, "not modelled here"
    return (
        f"ec2:{access.action}" in statement["Action"]
        and fnmatchcase(access.arn, statement["Resource"])
        and all(
            (key not in access.context) == (is_null == "true")
            for key, is_null in conditions.get("Null", {}).items()
        )
    )


def _arn(kind, name):
    return f"arn:aws:ec2:eu-west-1:123456789012:{kind}/{name}"
