"""Runs docker-compose.yml with no engine: each service is a plain process under its host name.

They share a private network, so the file's own ports and names work unchanged. A path in a
container is rewritten to a scratch folder, where its mounts are links.
"""

import json
import os
import pwd
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import lab, services
from support.projects import patiently
from tailwatch.core import resources
from tailwatch_cli.embedded import programs
from tailwatch_cli.embedded.process import Command, Process
from tailwatch_cli.embedded.supervisor import Supervisor

ROOT = Path(__file__).parents[2]
COMPOSE = "docker-compose >=2.20"
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
_PROGRAMS = {
    "postgres": programs.POSTGRESQL,
    "redis": programs.REDIS,
    "prom/prometheus": programs.PROMETHEUS,
}
_ENTRY_POINTS = {"prom/prometheus": ["prometheus"]}
# What the image does at its first start.
_POSTGRES_ENTRY_POINT = """
set -e
echo "$POSTGRES_PASSWORD" > password
initdb -U "$POSTGRES_USER" --pwfile=password --auth=scram-sha-256 --no-sync $POSTGRES_INITDB_ARGS
echo "CREATE DATABASE $POSTGRES_DB" | postgres --single postgres
exec "$@" --unix_socket_directories=
"""


def _install(spec):
    with tempfile.TemporaryDirectory() as logs, Supervisor(Path(logs)) as supervisor:
        return programs.install(supervisor, spec)


class Checkout:
    """A copy of the files that Compose reads, since .env is written beside them."""

    def __init__(self, path):
        self.path, self.env_file = path, path / ".env"
        for folder in ("infra/compose", "dashboards"):
            shutil.copytree(ROOT / folder, path / folder)
        for name in ("docker-compose.yml", "Dockerfile"):
            shutil.copy(ROOT / name, path)

    def make_env(self, *arguments):
        script = self.path / "infra/compose/make-env.sh"
        return subprocess.run(["sh", script, *arguments], capture_output=True, text=True)

    def values(self):
        return dict(re.findall(r"^(\w+)=(.*)$", self.env_file.read_text(), re.MULTILINE))

    def try_config(self):
        command = [_install(COMPOSE) / "docker-compose", "config", "--format=json"]
        env = {"HOME": str(self.path), "DOCKER_HOST": f"unix://{self.path}/no-engine"}
        return subprocess.run(command, cwd=self.path, env=env, capture_output=True, text=True)

    def config(self):
        done = self.try_config()
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout.replace("$$", "$"))


def dockerfile_stages():
    """Each a list of (instruction, text)."""
    text = re.sub(r"(?m)^#.*\n|\\\n", "", (ROOT / "Dockerfile").read_text())
    stages = []
    for instruction, rest in re.findall(r"(?m)^([A-Z]+) (.*)$", text):
        if instruction == "FROM":
            stages.append([])
        stages[-1].append((instruction, rest))
    return stages


def image_environment():
    texts = (text for instruction, text in dockerfile_stages()[-1] if instruction == "ENV")
    return dict(pair.split("=", 1) for text in texts for pair in shlex.split(text))


class Container:
    def __init__(self, deployment, name, service):
        self.name, self.service, self._deployment = name, service, deployment
        self.root = deployment.folder / name
        self.log = deployment.folder / f"{name}.log"
        self._image = service.get("image", "").partition(":")[0]
        self._process = None
        self.root.mkdir()
        self._paths = set()
        for mount in service.get("volumes", ()):
            source = deployment.folder / "volumes" / mount["source"]
            if mount["type"] == "volume":
                source.mkdir(parents=True, exist_ok=True)
            self._place(mount["target"]).symlink_to(source.resolve(strict=True))
        for secret in service.get("secrets", ()):
            self._place(secret["target"]).write_text(deployment.secret(secret["source"]))
        self._env = self._environment()

    def _place(self, path):
        self._paths.add(path)
        placed = self.root / path.lstrip("/")
        placed.parent.mkdir(parents=True, exist_ok=True)
        return placed

    def _environment(self):
        if self._image:
            env, folders = {"LC_ALL": "C"}, [_install(_PROGRAMS[self._image])]
        else:
            env = image_environment() | {"TAILWATCH_CACHE": str(resources.cache())}
            env["HOME"] = env["TAILWATCH_HOME"]
            self._place(env["HOME"]).mkdir(exist_ok=True)
            folders = [Path(sys.executable).parent, services.terraform_path().parent]
        env |= self.service.get("environment", {})
        env["PATH"] = ":".join(map(str, [*folders, _SYSTEM_PATH]))
        return {name: self._rewritten(value) for name, value in env.items()}

    def _rewritten(self, text):
        option, equals, value = text.rpartition("=")
        is_mounted = any(map(Path(value).is_relative_to, self._paths))
        return f"{option}{equals}{self.root}{value}" if is_mounted else text

    def _inside(self, command):
        named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', self.name]
        return [*self._deployment.enter, *named, *map(self._rewritten, map(str, command))]

    def start(self):
        command, env = [*_ENTRY_POINTS.get(self._image, ()), *self.service["command"]], self._env
        if self._image == "postgres":
            (volume,) = self.service["volumes"]
            folder, user = self.root / volume["target"].lstrip("/"), pwd.getpwnam("nobody")
            os.chown(folder, user.pw_uid, user.pw_gid)
            as_user = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}"]
            script = ["sh", "-c", _POSTGRES_ENTRY_POINT, "entry-point"]
            command = ["env", "-C", volume["target"], *as_user, "--clear-groups", *script, *command]
            env = env | {"PGDATA": "data"}
        inside = self._inside(["env", "-C", self.root, *command])
        stop_signal = "INT" if self._image == "postgres" else "TERM"
        self._process = Process(
            Command(
                self.name,
                inside,
                env,
                stop_signal=stop_signal,
                signal_main_only=True,
                grace_seconds=30,
            ),
            self.log,
        )

    def run(self, *command, **env):
        """As `docker compose exec` would."""
        return subprocess.run(
            self._inside(command), env=self._env | env, capture_output=True, text=True, timeout=300
        )

    def is_healthy(self):
        kind, *command = self.service["healthcheck"]["test"]
        assert kind == "CMD"
        return self.run(*command).returncode == 0

    def meets(self, condition):
        status = self._process.status
        if condition == "service_completed_successfully":
            assert not status, self._process.describe("failed")
            return status == 0
        assert status is None, self._process.describe("exited")
        return self.is_healthy()

    def stop(self):
        self._process.stop()


class Deployment:
    def __init__(self, folder, checkout, enter):
        self.folder, self.enter = folder, enter
        self.values, self._config = checkout.values(), checkout.config()
        self.containers = {
            name: Container(self, name, service)
            for name, service in self._config["services"].items()
            if name != "grafana"
        }
        self._started = []

    def __getitem__(self, name):
        return self.containers[name]

    def secret(self, name):
        return self.values[self._config["secrets"][name]["environment"]]

    def up(self):
        for name in self.containers:
            self._start(name)
        for name, container in self.containers.items():
            if "healthcheck" in container.service:
                self._await(name, "service_healthy")

    def _start(self, name):
        if self[name] not in self._started:
            for other, need in self[name].service.get("depends_on", {}).items():
                self._start(other)
                self._await(other, need["condition"])
            self[name].start()
            self._started.append(self[name])

    def _await(self, name, condition):
        patiently(lambda: self[name].meets(condition))

    def down(self):
        for container in reversed(self._started):
            container.stop()


@contextmanager
def _private_network(folder, names):
    """The start of a command that runs in it. It has only loopback, and ends with its holder."""
    (folder / "hosts").write_text(f"127.0.0.1 localhost {' '.join(names)}\n")
    script = 'ip link set lo up && mount --bind "$0" /etc/hosts && echo ready && exec cat'
    command = ["unshare", "--net", "--mount", "--propagation=private", "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [*command, folder / "hosts"], env={"PATH": _SYSTEM_PATH}, **pipes
    ) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield ["nsenter", f"--target={holder.pid}", "--net", "--mount"]


@contextmanager
def deployed(*addresses):
    lab.require_lab()
    with tempfile.TemporaryDirectory(prefix="tailwatch-test-") as scratch:
        folder = Path(scratch)
        folder.chmod(0o755)
        checkout = Checkout(folder / "checkout")
        assert checkout.make_env(*addresses).returncode == 0
        with _private_network(folder, checkout.config()["services"]) as enter:
            deployment = Deployment(folder, checkout, enter)
            try:
                deployment.up()
                yield deployment
            finally:
                deployment.down()
