"""EC2 on loopback: moto, held to the documented policy, with the placement groups that it lacks."""

import json
import os
import threading
from contextlib import contextmanager
from xml.sax.saxutils import escape

import boto3
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.ec2.models import ec2_backends
from moto.ec2.models.amis import Ami
from moto.server import create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from tailwatch import resources

REGION = "eu-west-1"
DEBIAN_AMI = "ami-0123456789abcdef0"
# The test's own key, which the policy does not bind.
_ADMINISTRATOR = "administrator"
_POLICY = json.loads((resources.terraform_modules_dir() / "aws/policy.json").read_text())
_ALLOWED = {action for each in _POLICY["Statement"] for action in each["Action"]}
# The policy allows CreateTags only as a part of another call. Anyone may ask who they are.
_ALLOWED = _ALLOWED - {"ec2:CreateTags"} | {"ec2:GetCallerIdentity"}


def refusal(code, message):
    error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    return Response(f"<Response><Errors>{error}</Errors></Response>", 400, mimetype="text/xml")


class Aws:
    """`calls` lists the product's requests. `intercept(form)` may answer one before moto does."""

    def __init__(self):
        self.calls = []
        self.denied = set()
        self.intercept = lambda form: None
        self._apps = {service: create_backend_app(service) for service in ("ec2", "sts")}
        self._placement_groups = {}
        self._answers = {}
        self._lock = threading.Lock()

    @Request.application
    def __call__(self, request):
        request.get_data()
        form, signer = request.form, request.headers["Authorization"]
        action = form["Action"]
        with self._lock:
            if _ADMINISTRATOR not in signer:
                self.calls.append(form.to_dict() | {"agent": request.user_agent.string})
                if f"ec2:{action}" not in _ALLOWED:
                    self.denied.add(action)
                    return refusal("UnauthorizedOperation", f"policy.json lacks {action}")
                if response := self.intercept(form):
                    return response
            # On loopback the provider repeats about one call in 400, though it was carried out.
            call = request.headers["amz-sdk-invocation-id"]
            if call not in self._answers:
                self._answers[call] = self._carry_out(request)
            return Response(*self._answers[call], mimetype="text/xml")

    def _carry_out(self, request):
        action, signer = request.form["Action"], request.headers["Authorization"]
        if "PlacementGroup" in action:
            body = self._placement(action, request.form)
            return f"<{action}Response>{body}</{action}Response>", 200
        client = self._apps["sts" if "/sts/" in signer else "ec2"].test_client()
        answer = client.post(request.url, data=request.get_data(), headers=dict(request.headers))
        return answer.data, answer.status_code

    def _placement(self, action, form):
        groups = self._placement_groups
        if action == "CreatePlacementGroup":
            keys = [name for name in form if name.endswith(".Key")]
            groups[form["GroupName"]] = {form[key]: form[key[:-3] + "Value"] for key in keys}
        elif action == "DeletePlacementGroup":
            groups.pop(form["GroupName"], None)
        wanted_tag = form.get("Filter.1.Name", "").removeprefix("tag:")
        items = "".join(
            f"<item><groupName>{name}</groupName><state>available</state>"
            "<strategy>cluster</strategy><tagSet>"
            + "".join(f"<item><key>{k}</key><value>{v}</value></item>" for k, v in tags.items())
            + "</tagSet></item>"
            for name, tags in groups.items()
            if form.get("GroupName.1", name) == name
            and tags.get(wanted_tag) == form.get("Filter.1.Value.1")
        )
        return f"<placementGroupSet>{items}</placementGroupSet>"

    def instances(self):
        reservations = self.ec2.describe_instances()["Reservations"]
        every = [instance for each in reservations for instance in each["Instances"]]
        return [instance for instance in every if instance["State"]["Name"] != "terminated"]

    def everything(self):
        """The ids of all that exists, tagged or not."""
        found = {each["InstanceId"] for each in self.instances()} | set(self._placement_groups)
        for call, kind, key in [
            (self.ec2.describe_vpcs, "Vpcs", "VpcId"),
            (self.ec2.describe_subnets, "Subnets", "SubnetId"),
            (self.ec2.describe_internet_gateways, "InternetGateways", "InternetGatewayId"),
            (self.ec2.describe_route_tables, "RouteTables", "RouteTableId"),
            (self.ec2.describe_security_groups, "SecurityGroups", "GroupId"),
            (self.ec2.describe_volumes, "Volumes", "VolumeId"),
            (self.ec2.describe_key_pairs, "KeyPairs", "KeyName"),
            (self.ec2.describe_addresses, "Addresses", "PublicIp"),
        ]:
            # moto keeps a deleted VPC's default security group, which EC2 does not.
            found |= {each[key] for each in call()[kind] if each.get("GroupName") != "default"}
        return found


class _Quiet(WSGIRequestHandler):
    def log_request(self, *_):
        pass


@contextmanager
def fake_aws(monkeypatch):
    """Points this process and its children at an empty account, and at nothing else."""
    aws = Aws()
    server = make_server("127.0.0.1", 0, aws, threaded=True, request_handler=_Quiet)
    url = f"http://127.0.0.1:{server.port}"
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower() in ("http_proxy", "all_proxy"):
            monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "dummy-key-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
    }.items():
        monkeypatch.setenv(name, value)
    backend = ec2_backends[DEFAULT_ACCOUNT_ID][REGION]
    backend.amis[DEBIAN_AMI] = Ami(
        backend,
        DEBIAN_AMI,
        name="debian-13-amd64-20260101-1",
        owner_id="136693071363",
        public=True,
        root_device_type="ebs",
        root_device_name="/dev/xvda",
    )
    aws.ec2 = boto3.Session(_ADMINISTRATOR, "dummy", region_name=REGION).client("ec2")
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield aws
    finally:
        server.shutdown()
        server.server_close()
        ec2_backends.reset()
