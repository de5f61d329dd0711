"""A container target on a host whose commands are confined.

Whoever can talk to an engine can mount any file. So the spec's `start` only says what it wants to
run, and we call the engine ourselves, from outside the sandbox.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import PurePosixPath

from tailwatch.core.quantities import MINUTE
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.sides import Installed
from tailwatch_workers.measuring.common.templates import Filler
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
    installed: Installed, filler: Filler, cpus: Sequence[int]
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The arguments and variables that run the side's container. They are for no spec to change."""
    host, commit, variables = filler.host, installed.source.commit, filler.variables
    try:
        arguments = _checked(_asked_for(installed, filler), variables["IMAGE"])
        content = _env_file(variables)
    except ValueError as error:
        raise CommitError(commit, f"on a confined fleet, {error}") from None
    outside = host.unconfined()
    env_file = outside.dir / f"{installed.name}.env"
    # The engine follows links, and this is the one folder that no command can replace with one.
    mounted = dict.fromkeys(("SIDE_DIR", "SPEC_DIR"), str(host.dir))
    own = replace(filler, host=outside, variables=mounted, secret_folder=host.dir)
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


def _asked_for(installed: Installed, filler: Filler) -> list[str]:
    """Runs `start` with a $RUN_CONTAINER that only notes its arguments."""
    host, name, target = filler.host, installed.name, installed.source.spec.target
    recorder = host.dir / f"{name}-container"
    noted = PurePosixPath(f"{recorder}.arguments")
    host.write(recorder, _RECORDER.encode(), 0o700)
    host.write(noted, b"")
    with host.stopping(name):
        host.spawn(
            name,
            ["/bin/sh", "-ec", target.start or DEFAULT_START],
            cwd=installed.directory(host),
            env={**filler.variables, "RUN_CONTAINER": str(recorder)},
            deadline_ns=target.ready_timeout,
        )
        status = host.wait(name, target.ready_timeout + MINUTE)
    arguments = host.read(noted, MAX_ARGUMENTS_BYTES).decode(errors="replace")
    host.remove(noted)
    if status.code != 0:
        raise installed.failure(host, name, f"the target {status.ending()} before it was ready")
    return arguments.split("\0")[:-1]


def _checked(arguments: list[str], image: str) -> list[str]:
    """What follows the image goes to its program, so only what precedes it can do harm."""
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
    """In the engine's own environment, a variable such as LD_PRELOAD would act on the engine."""
    for name, value in variables.items():
        if "\n" in value or "\r" in value:
            raise ValueError(f"a container's {name} cannot hold several lines. Use a file")
    return "".join(f"{name}={value}\n" for name, value in variables.items())
