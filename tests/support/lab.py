"""The `lab` fleet: real sshds in network namespaces, and ways to make them fail."""

import json
import os
import shutil
import subprocess
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import asyncssh
import psutil
import pytest

from support.services import terraform_path
from tailwatch.core import resources
from tailwatch_workers.leases.connection import clean_hosts, connect_remote
from tailwatch_workers.leases.contract import Outputs

_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def require_lab():
    missing = [name for name in ("ip", "sshd", "socat") if not shutil.which(name, path=_PATH)]
    if os.geteuid() != 0:
        missing.append("root")
    if missing:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"the lab fleet needs {', '.join(missing)}")


def ip(lease_id, host, *arguments):
    """Run `ip` in a host's namespace."""
    command = [shutil.which("ip", path=_PATH), "-n", f"tailwatch-{lease_id}-{host}", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def cut_off(lease_id, host):
    """Unplug `target` or `generator-N`. Its packets vanish, and no connection is closed."""
    ip(lease_id, "bastion", "link", "set", host, "nomaster")


def restore(lease_id, host):
    ip(lease_id, "bastion", "link", "set", host, "master", "switch")


def leftovers(lease_id):
    """The lease's namespaces, and the processes that name it or work in its folder."""
    found = [str(path) for path in Path("/run/netns").glob(f"tailwatch-{lease_id}-*")]
    for process in psutil.process_iter(["cmdline", "cwd"]):
        text = " ".join([*(process.info["cmdline"] or ()), process.info["cwd"] or ""])
        if f"/{lease_id}" in text:
            found.append(text)
    return found


def key_pair():
    key = asyncssh.generate_private_key("ssh-ed25519")
    return key.export_private_key().decode(), key.export_public_key().decode().strip()


class ModuleLease:
    """One of our modules, applied with its state in a file and no server."""

    def __init__(self, module, folder, lifetime=timedelta(minutes=20), **variables):
        self.id = str(uuid.uuid4())
        self.private_key, public_key = key_pair()
        self._folder = folder / f"module-{self.id[:8]}"
        self._terraform = terraform_path()
        self._epoch = 0
        shutil.copytree(resources.terraform_modules_dir() / module, self._folder)
        contract = {
            "lease_id": self.id,
            "expires_at": (datetime.now(UTC) + lifetime).isoformat(timespec="seconds"),
            "public_key": public_key,
        }
        (self._folder / "test.auto.tfvars.json").write_text(json.dumps(contract | variables))

    def _run(self, *arguments):
        done = subprocess.run(
            [self._terraform, *arguments, "-no-color"],
            cwd=self._folder,
            env=os.environ | {"CHECKPOINT_DISABLE": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        if done.returncode:
            raise RuntimeError(" ".join(done.stderr.split()))

    def apply(self):
        self._run("apply", "-auto-approve")
        outputs = json.loads((self._folder / "terraform.tfstate").read_text())["outputs"]
        self.outputs = Outputs.read({name: each["value"] for name, each in outputs.items()})

    def destroy(self):
        self._run("destroy", "-auto-approve")

    def __enter__(self):
        try:
            self.apply()
        except BaseException:
            if (self._folder / "terraform.tfstate").exists():
                self.destroy()
            raise
        return self

    def __exit__(self, *_):
        self.destroy()

    def connect(self, patience=20, report=None, outputs=None, private_key=None):
        self._epoch += 1
        key = private_key or self.private_key
        return connect_remote(outputs or self.outputs, self.id, key, self._epoch, patience, report)

    def clean(self):
        return clean_hosts(self.outputs, self.id, self.private_key)


@contextmanager
def lab(folder, generators=2, **options):
    """A running lab. Each host's home is `.home / NAME`."""
    require_lab()
    private, public = key_pair()
    keys = {"host_private_key": private, "host_public_key": public}
    with ModuleLease(
        "lab", folder, generators=generators, lab_root=str(folder), **keys, **options
    ) as lease:
        lease.home = folder / lease.id
        yield lease
