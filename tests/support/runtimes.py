"""Repositories of the small real services in tests/benchmarks/services, one for each runtime."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from support.repos import Repo

SOURCES = Path(__file__).parents[1] / "benchmarks" / "services"
_NOTHING_PLANTED = {"SLOW_EVERY": 0, "SLOW_TIMES": 1, "LEAK_BYTES": 0, "CACHE_ENTRIES": 0}
KNOBS = frozenset({"RECORDS", *_NOTHING_PLANTED})


@dataclass(frozen=True)
class Service:
    name: str
    build: str
    start: str
    rps: int
    """A rate that keeps one core 20 to 25% busy, once the service is warm."""
    records: int
    """The default of RECORDS. It is a multiple of 100, so that a change of 1% is exact."""
    knobs: frozenset[str] = KNOBS


def _start(program: str) -> str:
    return f"set -a; . ./planted.env; exec {program}"


SERVICES = {
    service.name: service
    for service in (
        Service("go", "go build -o server .", _start("./server"), rps=800, records=300),
        Service("node", "node --check server.js", _start("node server.js"), rps=1000, records=300),
        Service(
            "jvm",
            "javac -d classes Server.java",
            _start("java -cp classes Server"),
            rps=1000,
            records=300,
        ),
        Service(
            "python",
            "python3 -m py_compile server.py",
            _start("python3 server.py"),
            rps=800,
            records=100,
        ),
        Service(
            "nginx",
            "sh -n start.sh",
            _start("sh start.sh"),
            rps=1000,
            records=300,
            knobs=KNOBS - {"LEAK_BYTES"},
        ),
    )
}


def service_repo(
    path: Path, service: Service, watch: Mapping[str, object], flat_out: bool = False
) -> Repo:
    """A repository with one commit: the service, nothing planted, and a spec with no tuning."""
    repo = Repo(path)
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(SOURCES / service.name, repo.path, ignore=ignored, dirs_exist_ok=True)
    load = {} if flat_out else {"load": {"rps": service.rps}}
    spec = {
        "build": service.build,
        "target": {"start": service.start},
        "scenarios": {"steady": {**load, "watch": dict(watch)}},
    }
    (repo.path / "tailwatch.yml").write_text(yaml.safe_dump(spec, sort_keys=False))
    plant(repo, service)
    return repo


def plant(repo: Repo, service: Service, **knobs: int) -> str:
    """Commits these knobs, with the others at their defaults, and returns the commit's hash."""
    if unsupported := sorted(knobs.keys() - service.knobs):
        raise ValueError(f"The {service.name} service has no knob {', '.join(unsupported)}.")
    values = {"RECORDS": service.records} | _NOTHING_PLANTED | knobs
    text = "".join(f"{name}={value:d}\n" for name, value in values.items())
    planted = ", ".join(f"{name}={value}" for name, value in knobs.items())
    return repo.commit(f"Plant {planted or 'nothing'}", {"planted.env": text})
