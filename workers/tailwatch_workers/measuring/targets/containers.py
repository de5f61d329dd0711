"""Targets that come as images, run by Docker or Podman on the target's host."""

import base64
import hashlib
import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from tailwatch.core.image_names import ImageName
from tailwatch.core.quantities import MINUTE
from tailwatch.core.spec.references import SecretScope
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.context import Prebuilt, Provisions
from tailwatch_workers.measuring.common.jobs import Job
from tailwatch_workers.measuring.common.sides import Installed
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.common.templates import Filler

PULL_TIMEOUT = 30 * MINUTE
DEFAULT_START = 'exec "$RUN_CONTAINER" "$IMAGE"'

_ENGINE = "engine=$(command -v docker || command -v podman)\n"
_STATE = f"""
{_ENGINE.strip()} || {{ echo no engine; exit; }}
if "$engine" image inspect "$1" >/dev/null 2>&1; then echo present; fi
"""
_PULL = f"""trap 'rm -rf "$2"' EXIT\n{_ENGINE}"$engine" pull --quiet "$1" """
_REMOVE = f'{_ENGINE}"$engine" rm --force "$1" >/dev/null 2>&1 || true'
_FIND = f"""{_ENGINE}"$engine" inspect --format '{{{{.State.Pid}}}}' "$1" 2>/dev/null || true"""


def pull_image(
    host: Host,
    source: Source,
    image: Prebuilt,
    provisions: Provisions,
    report: Callable[[str], None],
) -> None:
    # A confined command cannot reach the engine.
    host = host.unconfined()
    pinned, name = f"{image.name}@{image.digest}", f"pull-{image.digest[-24:]}"
    state = host.shell("engine", _STATE, pinned)
    if state == "no engine":
        advice = "Install one in the spec's setup."
        raise HostError(f"The target's host has no docker or podman. {advice}", "unsuitable")

    def start() -> None:
        folder, env = host.dir / "secrets" / name, {}
        if source.spec.artifact and source.spec.artifact.login:
            filler = Filler(host, source.commit, provisions.secrets, SecretScope.BUILD, folder, {})
            login = filler.text(source.spec.artifact.login, "artifact.login")
            entry = {"auth": base64.b64encode(login.encode()).decode()}
            config = {"auths": {ImageName.parse(image.name).login_key: entry}}
            host.write(folder / "config.json", json.dumps(config).encode())
            env = {"DOCKER_CONFIG": str(folder), "REGISTRY_AUTH_FILE": str(folder / "config.json")}
        argv = ["/bin/sh", "-ec", _PULL, "pull", pinned, str(folder)]
        host.spawn(name, argv, env=env, deadline_ns=PULL_TIMEOUT, detached=True)

    if state != "present":
        job = Job(host, name, source.commit, "the pull", f"pulling {image.name}", PULL_TIMEOUT)
        job.run(start, provisions, report)


def _container_name(host: Host, installed: Installed) -> str:
    return f"tailwatch-{hashlib.sha256(bytes(host.dir)).hexdigest()[:12]}-{installed.name}"


@contextmanager
def container_runner(installed: Installed, filler: Filler, cpus: Sequence[int]) -> Iterator[str]:
    """A script that is the engine's `run` with our flags. The container is removed afterwards."""
    host, target, variables = filler.host, installed.source.spec.target, filler.variables
    name, script = _container_name(host, installed), host.dir / f"{installed.name}-container"
    folders = [variables["SIDE_DIR"], variables["SPEC_DIR"], str(host.dir / "tls")]
    folders += [str(filler.secret_folder)] if host.entries(filler.secret_folder) else []
    limits = {
        "cpuset-cpus": ",".join(map(str, cpus)),
        "cpuset-mems": target.numa_node,
        "cpus": target.cpu_limit,
        "memory": target.memory_limit,
        "memory-swap": target.memory_limit,
        "ulimit": target.descriptor_limit and f"nofile={target.descriptor_limit}",
    }
    flags = [
        *("run", "--rm", f"--name={name}", "--network=host"),
        *(f"--{flag}={value}" for flag, value in limits.items() if value is not None),
        *(f"--volume={folder}:{folder}" for folder in dict.fromkeys(folders)),
        # By name alone, so that no value is among the arguments.
        *(f"--env={variable}" for variable in variables),
    ]
    text = f'#!/bin/sh\n{_ENGINE}exec "$engine" {shlex.join(flags)} "$@"\n'
    host.write(script, text.encode(), 0o700)
    # One may be left from a worker that was killed.
    host.shell("engine", _REMOVE, name)
    try:
        yield str(script)
    finally:
        host.containers.pop(installed.name, None)
        with suppress(HostError):
            host.shell("engine", _REMOVE, name)


def watch_container(host: Host, installed: Installed) -> None:
    """From now on the side's CPU and memory are its cgroup's, and not the engine's client's."""
    pid = host.shell("engine", _FIND, _container_name(host, installed)).strip()
    if not pid.isdecimal() or not 0 < int(pid) < 2**31:
        cause = 'the target runs no container. Start it with "$RUN_CONTAINER" "$IMAGE"'
        raise installed.failure(host, installed.name, cause)
    host.containers[installed.name] = int(pid)
    if host.sample_at([installed.name])().processes[installed.name] is None:
        cause = "The container has no cgroup of its own on the target's host."
        raise HostError(f"{cause} A rootless engine needs cgroup version 2.", "unsuitable")
