"""Runs a target from a container image, with Docker or Podman on the target's host."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.names import short_hash
from tailwatch_workers.measuring.common.sides import InstalledSide
from tailwatch_workers.measuring.common.templates import Resolver

DEFAULT_START = 'exec "$RUN_CONTAINER" "$IMAGE"'

FIND_ENGINE = "engine=$(command -v docker || command -v podman)\n"
_REMOVE = f'{FIND_ENGINE}"$engine" rm --force "$1" >/dev/null 2>&1 || true'
_FIND = f"""{FIND_ENGINE}"$engine" inspect --format '{{{{.State.Pid}}}}' "$1" 2>/dev/null || true"""


def _container_name(host: Host, installed: InstalledSide) -> str:
    return f"tailwatch-{short_hash(str(host.dir), 12)}-{installed.name}"


@contextmanager
def container_runner(
    installed: InstalledSide, resolver: Resolver, cpus: Sequence[int]
) -> Iterator[str]:
    """Yield a script that calls the engine's `run` with our flags, then remove the container."""
    host, target, variables = resolver.host, installed.source.spec.target, resolver.variables
    name, script = _container_name(host, installed), host.dir / f"{installed.name}-container"
    folders = [variables["SIDE_DIR"], variables["SPEC_DIR"], str(host.dir / "tls")]
    if host.entries(resolver.secret_folder):
        folders.append(str(resolver.secret_folder))
    limits = {
        "cpuset-cpus": ",".join(map(str, cpus)),
        "cpuset-mems": target.numa_node,
        "cpus": target.cpu_limit,
        "memory": target.memory_limit,
        "memory-swap": target.memory_limit,
        "ulimit": target.descriptor_limit and f"nofile={target.descriptor_limit}",
    }
    flags = ["run", "--rm", f"--name={name}", "--network=host"]
    flags += [f"--{flag}={value}" for flag, value in limits.items() if value is not None]
    flags += [f"--volume={folder}:{folder}" for folder in dict.fromkeys(folders)]
    # Pass variables by name only, so that no secret shows on the command line.
    flags += [f"--env={variable}" for variable in variables]
    text = f'#!/bin/sh\n{FIND_ENGINE}exec "$engine" {shlex.join(flags)} "$@"\n'
    host.write(script, text.encode(), 0o700)
    # A worker that was killed may have left a container of this name.
    host.shell("engine", _REMOVE, name)
    try:
        yield str(script)
    finally:
        host.containers.pop(installed.name, None)
        with suppress(HostError):
            host.shell("engine", _REMOVE, name)


def watch_container(host: Host, installed: InstalledSide) -> None:
    """From now on, read the side's CPU and memory from the container's cgroup."""
    pid = host.shell("engine", _FIND, _container_name(host, installed)).strip()
    if not pid.isdecimal() or not 0 < int(pid) < 2**31:
        cause = 'the target runs no container. Start it with "$RUN_CONTAINER" "$IMAGE"'
        raise installed.failure(host, installed.name, cause)
    host.containers[installed.name] = int(pid)
    if host.sample_at([installed.name])().processes[installed.name] is None:
        cause = "The container has no cgroup of its own on the target's host."
        raise HostError(f"{cause} A rootless engine needs cgroup version 2.", "unsuitable")
