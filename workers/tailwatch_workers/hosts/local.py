"""This machine as a host."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from tailwatch.core import resources
from tailwatch_workers.hosts.channel import Channel
from tailwatch_workers.hosts.host import Host, HostLayout

EXIT_SECONDS = 10


@contextmanager
def local_host(
    directory: Path, cache: Path, env: Mapping[str, str], epoch: int = 1
) -> Iterator[Host]:
    """Builds and targets inherit `env`, and run with this process's rights until it is confined."""
    agent = resources.binary("tailwatch-agent")
    command: list[str | Path] = [agent, "serve", "--dir", directory]
    if reservation_file := os.environ.get("TAILWATCH_RESERVATION_FILE"):
        command += ["--reservation-file", reservation_file]
    # A separate session shields the agent from Ctrl-C, so that we can still ask it to clean up.
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, start_new_session=True
    )
    assert process.stdin and process.stdout
    channel = Channel("this machine's agent", process.stdin, process.stdout)
    try:
        places = HostLayout("127.0.0.1", PurePosixPath(agent.parent), PurePosixPath(cache))
        yield Host(channel, places, epoch)
    finally:
        channel.close()
        try:
            process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        process.stdout.close()


def clean_local(directory: Path) -> None:
    """Stop whatever was started in `directory`, detached builds included, and remove it."""
    agent = resources.binary("tailwatch-agent")
    subprocess.run([agent, "clean", "--dir", directory], check=False, start_new_session=True)
