"""Where a request's body is on a generator's host."""

from pathlib import PurePosixPath

from tailwatch.core.spec.bodies import BodyFile
from tailwatch.core.spec.load import Load
from tailwatch_workers.hosts.host import Host


def relative_path(file: BodyFile) -> PurePosixPath:
    """From the host's folder, which is also where a mix's file lies."""
    assert file.blob is not None
    return PurePosixPath("bodies", file.blob)


def write_body(host: Host, load: Load, path: PurePosixPath) -> None:
    """For another tool. It writes nothing for a load with no body, or with only a size."""
    if load.body_file:
        host.shell("body", 'cp "$1" "$2"', host.dir / relative_path(load.body_file), path)
    elif (content := load.inline_body) is not None:
        host.write(path, content)
