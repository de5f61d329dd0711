"""Pins and uploads another tool's scripts and data, so that all commits get the same load."""

import tarfile
import tempfile
from pathlib import PurePosixPath

from tailwatch.adapters.git.committed_files import CommittedFiles
from tailwatch.adapters.git.process import GitError
from tailwatch.adapters.git.repository import Repository
from tailwatch.core.errors import TailwatchError
from tailwatch.core.spec.tool import Tool
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.file_transfer import unpack
from tailwatch_workers.measuring.common.names import digest_of
from tailwatch_workers.measuring.common.sources import Source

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
    return host.dir / "tools" / digest_of(tool.objects)


def send_files(host: Host, tool: Tool, source: Source) -> None:
    """Upload the tool's files once for each host, with the paths that they have in git."""
    folder = folder_of(host, tool)
    if host.exists(folder):
        return
    with tempfile.TemporaryFile() as packed:
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for path, name in tool.objects.items():
                try:
                    _add(archive, source.load_files(), path, name)
                except GitError as error:
                    raise TailwatchError(f"Cannot give {path} to {tool.name}: {error}") from error
        packed.seek(0)
        unpack(host, packed, folder)


def _add(archive: tarfile.TarFile, files: CommittedFiles, path: str, name: str) -> None:
    if name.endswith("/"):
        files.add_folder(archive, path, name.removesuffix("/"))
        return
    with tempfile.TemporaryFile() as content:
        files.write_file(path, name, content, MAX_FILE_BYTES)
        member = tarfile.TarInfo(path)
        member.size, member.mode = content.seek(0, 2), 0o755
        content.seek(0)
        archive.addfile(member, content)
