"""How noisy hosts are: the test server compared with itself, as any two commits would be."""

import json
import os
import shlex
import subprocess
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path

from tailwatch.adapters.git.repository import Repository
from tailwatch.apps.fleets.report import IdenticalBuilds
from tailwatch.core.errors import TailwatchError
from tailwatch.core.results.rounds import Pairing, Round
from tailwatch.core.spec.file.reader import parse_spec
from tailwatch.core.temporary import temporary_folder
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.measuring.common.plan import PAIRED_ROUNDS, Plan
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.comparison import measure_rounds, noise_resolution, summarize
from tailwatch_workers.measuring.rounds.measurer import Measurer

_PAIRINGS: tuple[Pairing, ...] = ("sliced", "sequential")
_RPS_PER_HOST = 2000
_CONNECTIONS_PER_HOST = 4


def measure_identical_builds(hosts: Hosts, report: Callable[[str], None]) -> list[IdenticalBuilds]:
    server = shlex.quote(str(hosts.target.places.binaries / "tailwatch-test-server"))
    count = len(hosts.generators)
    load = {"rps": _RPS_PER_HOST * count, "connections": _CONNECTIONS_PER_HOST * count}
    document = {
        "target": {"start": f'exec {server} --listen "$HOST:$PORT"'},
        "scenarios": {"check": {"load": load, "warmup": "50ms", "duration": "250ms"}},
    }
    spec, measurer = parse_spec(json.dumps(document).encode()), Measurer(hosts, report)
    with temporary_folder("check") as folder:
        repository = _one_commit(folder)
        source = Source(repository, repository.resolve("HEAD"), spec)
        measurer.install({"base": source, "head": source})
    plans = {
        pairing: Plan(scenarios=spec.scenarios, rounds=PAIRED_ROUNDS).changed(pairing=pairing)
        for pairing in _PAIRINGS
    }
    rounds: dict[Pairing, list[Round]] = {pairing: [] for pairing in _PAIRINGS}
    # The pairings take turns, so that both see the same noise.
    for turn in zip_longest(*(measure_rounds(measurer, plans[each], []) for each in _PAIRINGS)):
        for measured in filter(None, turn):
            rounds[measured.pairing].append(measured)
        report(f"Comparing the test server with itself: round {len(rounds['sliced'])}")
    return [_figures(plans[each], source.commit, rounds[each]) for each in _PAIRINGS]


def _figures(plan: Plan, commit: str, rounds: list[Round]) -> IdenticalBuilds:
    result = summarize(plan, commit, commit, rounds)
    if result.error:
        raise TailwatchError(result.error)
    return IdenticalBuilds(
        p50=result.metrics[0],
        resolution=noise_resolution(plan, rounds),
        steal=result.steal,
        warnings=result.warnings,
    )


def _one_commit(folder: Path) -> Repository:
    """The same commit each time, so that a host that caches builds keeps only one."""
    env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"} | {
        f"GIT_{who}_{what}": value
        for who in ("AUTHOR", "COMMITTER")
        for what, value in (("NAME", "Tailwatch"), ("EMAIL", ""), ("DATE", "@0 +0000"))
    }
    (folder / "README").write_text("The test server needs no source.\n")
    for arguments in (["init"], ["add", "README"], ["commit", "--message=Check a fleet"]):
        subprocess.run(["git", *arguments], cwd=folder, env=env, check=True, capture_output=True)
    return Repository.containing(folder)
