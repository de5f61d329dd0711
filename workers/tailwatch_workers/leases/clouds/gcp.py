"""Compute Engine. The sweep goes by the lease's id in names, since networks take no labels."""

import json
import os
import re
import time
from collections.abc import Iterator
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast
from urllib.parse import quote

from google.auth.exceptions import GoogleAuthError

from tailwatch.apps.fleets.models import Lease
from tailwatch_workers.leases.clouds.base import DELETE_TIMEOUT_SECONDS, CloudError

if TYPE_CHECKING:
    from google.auth.credentials import Credentials
    from google.auth.transport.requests import AuthorizedSession

_ENDPOINT = "https://compute.googleapis.com/compute/v1/"
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_KEY_VARIABLES = ("GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON")
_BUSY = {"resourceNotReady", "resourceInUseByAnotherResource", "rateLimitExceeded"}
_POLL_SECONDS = 2
_TIMEOUT_SECONDS = 30


class _RefusalError(CloudError):
    def __init__(self, status: int, error: dict[str, Any]) -> None:
        super().__init__(f"Compute Engine answered {status}: {error.get('message', '')}")
        self.status = status
        self.is_busy = any(each.get("reason") in _BUSY for each in error.get("errors", []))


class Gcp:
    # The provider prints an operation's messages and leaves out their codes.
    NO_CAPACITY: ClassVar = re.compile(
        "does not have enough resources available|is currently unavailable in the"
        "|Machine type with name .* does not exist in zone"
    )
    ADVICE: ClassVar = {
        re.compile(r"Quota '\w+' exceeded"): (
            "The project's quota is too small for this lease. Ask for more under IAM & Admin > "
            "Quotas in Google's console, or use smaller machine types, fewer --generators or a "
            "lower --max-leases."
        )
    }

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._zone = str(lease.variables.get("zone") or "")
        self._region = self._zone.rpartition("-")[0]
        self._project = str(lease.variables.get("project") or "")

    def sweep(self) -> Iterator[str]:
        # Without these, an apply cannot have begun.
        if not (self._project and self._region):
            return
        name = f"tailwatch-{self._lease.id}"
        generators = (f"generator-{index}" for index in range(self._lease.generators))
        zone, region = f"zones/{quote(self._zone, '')}", f"regions/{quote(self._region, '')}"
        # A VM's disk is deleted with it.
        vms = ("target", *generators, "builder", "bastion")
        yield from self._delete([f"{zone}/instances/{name}-{vm}" for vm in vms])
        yield from self._delete(
            [
                f"{region}/resourcePolicies/{name}",
                f"{region}/subnetworks/{name}",
                f"global/firewalls/{name}-members",
                f"global/firewalls/{name}-entrance",
            ]
        )
        yield from self._delete([f"global/networks/{name}"])

    def other_zones(self) -> list[str]:
        if self._lease.variables.get("other_zones") in (False, "false"):
            return []
        region = self._call("GET", f"regions/{quote(self._region, '')}")
        return sorted({link.rpartition("/")[2] for link in region["zones"]} - {self._zone})

    def _delete(self, paths: list[str]) -> Iterator[str]:
        """Deletes in parallel, since a VM takes minutes to stop. One failure stops no other."""
        operations, failures = {}, []
        for path in paths:
            try:
                if operation := self._start_deletion(path):
                    operations[path] = operation
            except CloudError as error:
                failures.append(f"Could not delete {path}. {error}")
        for path, operation in operations.items():
            self._wait_for(operation, path)
            yield path
        if failures:
            raise CloudError(failures[0])

    def _start_deletion(self, path: str) -> dict[str, Any] | None:
        """Returns the operation, or None if there is no such resource."""
        deadline = time.monotonic() + DELETE_TIMEOUT_SECONDS
        while True:
            try:
                return self._call("DELETE", path)
            except _RefusalError as error:
                if error.status == HTTPStatus.NOT_FOUND:
                    return None
                if not error.is_busy or time.monotonic() > deadline:
                    raise
            time.sleep(_POLL_SECONDS)

    def _wait_for(self, operation: dict[str, Any], path: str) -> None:
        deadline = time.monotonic() + DELETE_TIMEOUT_SECONDS
        location = path.rsplit("/", 2)[0]
        while operation["status"] != "DONE":
            if time.monotonic() > deadline:
                raise CloudError(f"{path} is still there after {DELETE_TIMEOUT_SECONDS} s.")
            time.sleep(_POLL_SECONDS)
            operation = self._call("GET", f"{location}/operations/{operation['name']}")
        for error in operation.get("error", {}).get("errors", []):
            if error["code"] != "RESOURCE_NOT_FOUND":
                raise CloudError(f"Could not delete {path}: {error['message']}")

    def _call(self, method: str, path: str) -> dict[str, Any]:
        endpoint = os.environ.get("GOOGLE_COMPUTE_CUSTOM_ENDPOINT") or _ENDPOINT
        url = f"{endpoint}projects/{quote(self._project, ':')}/{path}"
        try:
            response = self._session.request(method, url, timeout=_TIMEOUT_SECONDS)  # type: ignore[no-untyped-call]
            body: dict[str, Any] = response.json()
        # The errors of requests are OSErrors.
        except (GoogleAuthError, OSError, ValueError) as error:
            raise CloudError(f"Could not use Compute Engine: {error}") from None
        if not response.ok:
            raise _RefusalError(response.status_code, body.get("error", {}))
        return body

    @cached_property
    def _session(self) -> "AuthorizedSession":
        # Slow to import, and most workers never meet Google's cloud.
        from google.auth.impersonated_credentials import Credentials as Impersonated
        from google.auth.transport.requests import AuthorizedSession

        credentials = _credentials()
        if account := os.environ.get("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"):
            credentials = Impersonated(credentials, account, _SCOPES)  # type: ignore[no-untyped-call]
        return AuthorizedSession(credentials)  # type: ignore[no-untyped-call]


def _credentials() -> "Credentials":
    """Looks where Terraform's provider looks, so that both use the same account."""
    import google.auth
    from google.oauth2.credentials import Credentials as AccessToken

    if token := os.environ.get("GOOGLE_OAUTH_ACCESS_TOKEN"):
        return AccessToken(token)  # type: ignore[no-untyped-call]
    if key := next(filter(None, map(os.environ.get, _KEY_VARIABLES)), None):
        text = key if key.lstrip().startswith("{") else Path(key).expanduser().read_text()
        loaded = google.auth.load_credentials_from_dict(json.loads(text), _SCOPES)  # type: ignore[no-untyped-call]
        return cast("Credentials", loaded[0])
    return google.auth.default(_SCOPES)[0]
