"""Another tool's scripts and data. A run pins them, so that all commits get the same load."""

import hashlib
import json
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from tailwatch.errors import TailwatchError
from tailwatch.git import GitError, Repository
from tailwatch.spec.tool import Tool
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.shipping import unpack

MAX_FILE_BYTES = 4 * 2**30


def pinned(tool: Tool, repository: Repository, tree: str) -> Tool:
    objects = {}
    for path in tool.paths:
        try:
            blob = repository.blob_of(tree, path, MAX_FILE_BYTES)
            objects[path] = blob or f"{repository.folder_at(tree, path)}/"
        except GitError as error:
            cause = f"Cannot give {path} to {tool.name}: {error}"
            raise TailwatchError(f"{cause}. Is it committed?") from None
    return tool.model_copy(update={"objects": objects})


def folder_of(host: Host, tool: Tool) -> PurePosixPath:
    content = json.dumps(tool.objects, sort_keys=True).encode()
    return host.dir / "tools" / hashlib.sha256(content).hexdigest()[:24]


def send_files(host: Host, tool: Tool, repository: Repository | None) -> None:
    """Once for each host, at the paths that they have in the repository."""
    folder = folder_of(host, tool)
    if folder.name in host.entries(folder.parent):
        return
    with tempfile.TemporaryFile() as packed:
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for path, name in tool.objects.items():
                assert repository is not None
                (_add_folder if name.endswith("/") else _add_file)(archive, repository, path, name)
        packed.seek(0)
        unpack(host, packed, folder)


def _add_file(archive: tarfile.TarFile, repository: Repository, path: str, blob: str) -> None:
    with tempfile.TemporaryFile() as content:
        repository.write_blob(blob, content)
        member = tarfile.TarInfo(path)
        member.size, member.mode = content.seek(0, 2), 0o755
        content.seek(0)
        archive.addfile(member, content)


def _add_folder(archive: tarfile.TarFile, repository: Repository, path: str, tree: str) -> None:
    with tempfile.NamedTemporaryFile() as own:
        repository.write_archive(tree.removesuffix("/"), Path(own.name), prefix=f"{path}/")
        with tarfile.open(own.name) as files:
            for member in files:
                archive.addfile(member, files.extractfile(member) if member.isfile() else None)
