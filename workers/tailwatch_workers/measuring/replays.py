"""Recorded requests. A run pins each file by its hash, so that all commits get the same load."""

import tempfile
from collections.abc import Mapping
from pathlib import PurePosixPath

from tailwatch.errors import TailwatchError
from tailwatch.git import GitError
from tailwatch.spec.load import Load
from tailwatch.spec.load_parts import Replay
from tailwatch.spec.scenario import Scenario
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring import tool_files
from tailwatch_workers.measuring.sources import Source, Sources

MAX_REPLAY_BYTES = 4 * 2**30


def with_replays_pinned(scenarios: Mapping[str, Scenario], sources: Sources) -> dict[str, Scenario]:
    """To the files that lie beside the spec whose scenarios are run."""
    return {
        name: each.model_copy(update={"load": [_pinned(load, sources) for load in each.load]})
        for name, each in scenarios.items()
    }


def _pinned(load: Load, sources: Sources) -> Load:
    names = [load.replay.file] if load.replay else load.tool.paths if load.tool else []
    if not names:
        return load
    files, name = sources.spec_files, names[0]
    repository = files.repository if files else sources.repository
    tree = files.tree if files else sources.leading_commit
    if repository is None or tree is None:
        raise TailwatchError(f"To use {name}, keep it and the spec in a repository.")
    if load.tool:
        return load.model_copy(update={"tool": tool_files.pinned(load.tool, repository, tree)})
    assert load.replay is not None
    blob = repository.blob_of(tree, name, MAX_REPLAY_BYTES)
    if blob is None:
        where = "the spec's folder" if files else f"commit {tree[:10]}"
        raise TailwatchError(f"There is no file {name} to replay in {where}. Is it committed?")
    return load.model_copy(update={"replay": load.replay.model_copy(update={"blob": blob})})


def replay_path(host: Host, replay: Replay) -> PurePosixPath:
    assert replay.blob is not None
    return host.dir / "replays" / replay.blob


def send_replay(host: Host, replay: Replay, source: Source) -> None:
    """Once for each host. It is moved into place whole, since its being there is the sign."""
    path = replay_path(host, replay)
    if path.name in host.entries(path.parent):
        return
    repository = source.spec_files.repository if source.spec_files else source.repository
    assert repository is not None
    with tempfile.TemporaryFile() as content:
        try:
            repository.write_blob(path.name, content)
        except GitError as error:
            raise TailwatchError(f"Cannot read {replay.file} to replay it: {error}") from error
        content.seek(0)
        host.write(path.with_suffix(".partial"), content)
    host.shell("replay", 'mv "$1.partial" "$1"', path)
