"""Starts a container target on a host whose commands run in a sandbox.

Anyone who can talk to a container engine can mount any file. So the spec's `start` only tells us
what it wants to run, and we call the engine ourselves from outside the sandbox.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import PurePosixPath

from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import sh
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.sides import InstalledSide
from tailwatch_workers.measuring.common.templates import Resolver
from tailwatch_workers.measuring.targets.containers import DEFAULT_START, container_runner

MAX_ARGUMENTS_BYTES = 2**16

_RECORDER = '#!/bin/sh\nprintf "%s\\0" "$@" >"$0.arguments"\n'
# The container shares the host's network, where a raw socket could read the server's passwords.
_HARDENING = ("--cap-drop=NET_RAW", "--cap-drop=MKNOD", "--security-opt=no-new-privileges")
_SWITCHES = ("--init", "--read-only")
_ENV = ("-e", "--env")
_WITH_VALUES = (*_ENV, "-u", "--user", "-w", "--workdir", "--entrypoint", "--shm-size", "--tmpfs")


@contextmanager
def engine_command(
    installed: InstalledSide, resolver: Resolver, cpus: Sequence[int]
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Yield the engine's command line and environment, which the spec must not control."""
    host, commit, variables = resolver.host, installed.source.commit, resolver.variables
    try:
        arguments = _checked(_asked_for(installed, resolver), variables["IMAGE"])
        content = _env_file(variables)
    except ValueError as error:
        raise CommitError(commit, f"on a fleet with a sandbox, {error}") from None
    outside = host.unconfined()
    env_file = outside.dir / f"{installed.name}.env"
    # The engine follows symlinks, and this is the only folder that no command can replace by one.
    mounted = dict.fromkeys(("SIDE_DIR", "SPEC_DIR"), str(host.dir))
    own = replace(resolver, host=outside, variables=mounted, secret_folder=host.dir)
    for needed in (outside.dir / "tls" / "unused", outside.log_path(installed.name)):
        outside.write(needed, b"")
    outside.write(env_file, content.encode())
    try:
        with container_runner(installed, own, cpus) as runner:
            argv = [runner, *_HARDENING, f"--env-file={env_file}", *arguments]
            yield argv, {name: variables[name] for name in mounted}
    finally:
        with suppress(HostError):
            outside.remove(env_file)


def _asked_for(installed: InstalledSide, resolver: Resolver) -> list[str]:
    """Run `start` with a $RUN_CONTAINER that only records its arguments, and return them."""
    host, name, target = resolver.host, installed.name, installed.source.spec.target
    recorder = host.dir / f"{name}-container"
    noted = PurePosixPath(f"{recorder}.arguments")
    host.write(recorder, _RECORDER.encode(), 0o700)
    host.write(noted, b"")
    env = {**resolver.variables, "RUN_CONTAINER": str(recorder)}
    argv = sh(target.start or DEFAULT_START)
    status = host.run(name, argv, target.ready_timeout, cwd=installed.directory(host), env=env)
    arguments = host.read(noted, MAX_ARGUMENTS_BYTES).decode(errors="replace")
    host.remove(noted)
    if status.code != 0:
        raise installed.failure(host, name, f"the target {status.ending()} before it was ready")
    return arguments.split("\0")[:-1]


def _checked(arguments: list[str], image: str) -> list[str]:
    """Allow only safe engine flags. Arguments after the image go to the container's program."""
    remaining = iter(arguments)
    for argument in remaining:
        if argument == image:
            return arguments
        flag, joined, value = argument.partition("=")
        if flag in _WITH_VALUES:
            value = value if joined else next(remaining, "")
            # The engine would take a bare name's value from its own environment.
            if flag in _ENV and "=" not in value:
                raise ValueError(f"{flag} needs NAME=VALUE")
        elif argument not in _SWITCHES:
            allowed = ", ".join(sorted((*_SWITCHES, *_WITH_VALUES)))
            raise ValueError(f'$RUN_CONTAINER takes only {allowed} before "$IMAGE"')
    raise ValueError('start must run "$RUN_CONTAINER" "$IMAGE"')


def _env_file(variables: Mapping[str, str]) -> str:
    """Variables go in a file, because one such as LD_PRELOAD would act on the engine itself."""
    for name, value in variables.items():
        if "\n" in value or "\r" in value:
            raise ValueError(f"a container's {name} cannot hold several lines. Use a file")
    return "".join(f"{name}={value}\n" for name, value in variables.items())
