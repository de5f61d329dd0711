"""Compute Engine's REST API on loopback, held to the documented role.

Changes are operations that finish when they are next read. A lack of capacity or quota is an
operation's error, and what is in use cannot be deleted.
"""

import json
import os
import re
import threading
from contextlib import contextmanager

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from werkzeug import Request, Response
from werkzeug.serving import make_server

from support.aws import QuietHandler
from tailwatch.core import resources

PROJECT = "example"
REGION = "europe-west4"
ZONES = [f"{REGION}-{letter}" for letter in "abc"]
TOKEN = "dummy-access-token"
LINK = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}/"

_PATH = re.compile(r"(global|(?:zones|regions)/[^/]+)(?:/(\w+)(?:/([^/]+))?)?")
_VERBS = {"GET": "get", "POST": "create", "DELETE": "delete"}
# The permissions that the API's reference asks for when a request has these fields.
_FOR_FIELDS = {
    "instances": {
        "initializeParams": ["disks.create"],
        "labels": ["instances.setLabels", "disks.setLabels"],
        "metadata": ["instances.setMetadata"],
        "items": ["instances.setTags"],
        "subnetwork": ["subnetworks.use"],
        "accessConfigs": ["subnetworks.useExternalIp"],
        "resourcePolicies": ["resourcePolicies.use"],
    },
    "firewalls": {"network": ["networks.updatePolicy"]},
    "subnetworks": {"network": ["networks.updatePolicy"]},
}


def refusal(status, reason, message):
    error = {"code": status, "message": message, "errors": [{"reason": reason, "message": message}]}
    return _json({"error": error}, status)


def _json(body, status=200):
    return Response(json.dumps(body), status, mimetype="application/json")


class Gcp:
    """`resources` is by path. `intercept(method, path)` may answer a request first."""

    def __init__(self):
        role = yaml.safe_load((resources.terraform_modules_dir() / "gcp/role.yaml").read_text())
        self.permissions = {each.removeprefix("compute.") for each in role["includedPermissions"]}
        self.resources = {}
        self.calls = []
        self.denied = set()
        self.full_zones = set()
        self.vm_quota = 24
        self.intercept = lambda method, path: None
        self._operations = {}
        self._lock = threading.Lock()

    @Request.application
    def __call__(self, request):
        if request.method == "CONNECT":
            return Response(status=403)
        if request.path == "/token":
            return _json({"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600})
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return refusal(401, "authError", "Request had invalid authentication credentials.")
        if request.path.startswith("/compute/v1/projects/debian-cloud/global/images/"):
            if "/family/" in request.path:
                return _json({"name": "debian-13-trixie-v20260101"})
            return refusal(404, "notFound", "There is no such image.")
        path = request.path.removeprefix(f"/compute/v1/projects/{PROJECT}/")
        with self._lock:
            self.calls.append((request.method, path))
            body = request.get_json(silent=True)
            return self.intercept(request.method, path) or self._answer(request.method, path, body)

    def _answer(self, method, path, body):
        if not (match := _PATH.fullmatch(path)):
            self.denied.add(path)
            return refusal(403, "forbidden", f"{path} is not modelled")
        location, kind, _ = match.groups()
        scope = location.partition("/")[0]
        subject = f"{scope.removesuffix('s')}Operations" if kind == "operations" else kind or scope
        needed = {f"{subject}.{_VERBS[method]}"}
        if method != "GET":
            for name, more in _FOR_FIELDS.get(kind, {}).items():
                needed |= set(more) if f'"{name}"' in json.dumps(body) else set()
        if missing := needed - self.permissions:
            self.denied |= missing
            return refusal(403, "forbidden", f"Required 'compute.{min(missing)}' permission")
        if kind is None:
            zones = [f"{LINK}zones/{zone}" for zone in ZONES]
            name = location.partition("/")[2]
            return _json({"name": name, "region": f"{LINK}regions/{REGION}", "zones": zones})
        if kind == "operations":
            return _json(self._finish(path))
        if method == "POST":
            return self._start(location, lambda: self._insert(location, kind, body))
        if path not in self.resources:
            return refusal(404, "notFound", f"The resource '{path}' was not found")
        if method == "GET":
            return _json(self.resources[path])
        for other, resource in self.resources.items():
            if other != path and kind != "instances" and f'{path}"' in json.dumps(resource):
                message = f"The resource '{path}' is already being used by '{other}'"
                return refusal(400, "resourceInUseByAnotherResource", message)
        return self._start(location, lambda: self._delete(path))

    def _start(self, location, change):
        name = f"operation-{len(self._operations)}"
        operation = {"name": name, "id": "1", "status": "RUNNING"}
        if location != "global":
            operation[location.partition("s/")[0]] = LINK + location
        self._operations[f"{location}/operations/{name}"] = (operation, change)
        return _json(operation)

    def _finish(self, path):
        operation, change = self._operations[path]
        if operation["status"] != "DONE":
            operation["status"] = "DONE"
            if error := change():
                operation["error"] = {"errors": [error]}
        return operation

    def _insert(self, location, kind, body):
        path = f"{location}/{kind}/{body['name']}"
        if kind == "instances":
            if location.removeprefix("zones/") in self.full_zones:
                message = (
                    f"The zone 'projects/{PROJECT}/{location}' does not have enough resources "
                    "available to fulfill the request.  Try a different zone, or try again later."
                )
                return {"code": "ZONE_RESOURCE_POOL_EXHAUSTED", "message": message}
            if len(self.vms()) >= self.vm_quota:
                message = f"Quota 'C2D_CPUS' exceeded.  Limit: 8.0 in region {REGION}."
                return {"code": "QUOTA_EXCEEDED", "message": message}
            self._boot(location, body)
        self.resources[path] = body | {"selfLink": LINK + path, "id": "1"}
        return None

    def _boot(self, zone, vm):
        number, disk = len(self.vms()) + 2, f"{zone}/disks/{vm['name']}"
        wanted = vm["disks"][0].pop("initializeParams")
        self.resources[disk] = {"type": wanted["diskType"], "sourceImage": wanted["sourceImage"]}
        vm["disks"][0]["source"] = LINK + disk
        vm["networkInterfaces"][0]["networkIP"] = f"10.77.0.{number}"
        vm["networkInterfaces"][0]["accessConfigs"][0]["natIP"] = f"198.51.100.{number}"
        # The provider sends [null] for none, and crashes if it gets that back.
        vm["scheduling"].pop("nodeAffinities")
        vm |= {"status": "RUNNING", "zone": LINK + zone}

    def _delete(self, path):
        for disk in self.resources.pop(path, {}).get("disks", []):
            if disk["autoDelete"]:
                del self.resources[disk["source"].removeprefix(LINK)]

    def vms(self):
        return sorted(path for path in self.resources if "/instances/" in path)

    def service_account_key(self):
        key = rsa.generate_private_key(public_exponent=65537, key_size=2048).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        account = {"type": "service_account", "client_email": "worker@example.com"}
        return json.dumps(account | {"private_key": key.decode(), "token_uri": f"{self.url}/token"})


@contextmanager
def fake_gcp(monkeypatch):
    """Points this process and its children at an empty project, and at nothing else."""
    gcp = Gcp()
    server = make_server("127.0.0.1", 0, gcp, threaded=True, request_handler=QuietHandler)
    gcp.url = f"http://127.0.0.1:{server.port}"
    for name in list(os.environ):
        if name.startswith(("GOOGLE_", "GCLOUD_", "CLOUDSDK_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in {
        "GOOGLE_COMPUTE_CUSTOM_ENDPOINT": f"{gcp.url}/compute/v1/",
        "GOOGLE_OAUTH_ACCESS_TOKEN": TOKEN,
        # The provider asks a fixed address who it is. As its proxy, the stand-in refuses that.
        "HTTPS_PROXY": gcp.url,
        "GCE_METADATA_HOST": f"127.0.0.1:{server.port}",
        "NO_GCE_CHECK": "true",
        "CLOUDSDK_CONFIG": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield gcp
    finally:
        server.shutdown()
        server.server_close()
