"""A new metric takes one declaration and one line that computes it.

These tests make those two edits in a copy of the source, and run Tailwatch from the copy.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.projects import WatchedProject, api
from support.repos import MUCH_SLOWER, server_repo, spec_text
from support.services import environment_for, running_up

ROOT = Path(__file__).parents[2]
PACKAGES = ("backend", "workers")
EDITS = [
    (
        "backend/tailwatch/core/metrics/definitions.py",
        "\nMETRICS = {\n",
        '"waited": Metric("total waiting time", Unit.NANOSECONDS, "A sum.", timing="latency"),\n'
        # A percentile needs only its declaration.
        '"p60": Metric("p60 latency", Unit.NANOSECONDS, "A p60.", timing="latency", quantile=0.6),',
    ),
    (
        "workers/tailwatch_workers/measuring/load/metrics.py",
        "    if latency.count:\n",
        '        metrics["waited"] = latency.count * latency.mean\n',
    ),
]


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """The environment variables that make Tailwatch run from the edited copy."""
    copy = tmp_path_factory.mktemp("source")
    for entry in ROOT.iterdir():
        if entry.name in PACKAGES:
            shutil.copytree(entry, copy / entry.name)
        else:
            (copy / entry.name).symlink_to(entry)
    for name, after, addition in EDITS:
        text = (copy / name).read_text()
        assert text.count(after) == 1
        (copy / name).write_text(text.replace(after, after + addition))
    return {"PYTHONPATH": os.pathsep.join(str(copy / name) for name in PACKAGES)}


def test_it_is_judged_stored_and_trended(edited, tmp_path):
    repo = server_repo(tmp_path / "repo", spec_text(watch={"waited": "100%"}))
    with running_up(tmp_path / "home", env=edited) as up:
        project = WatchedProject(up, "shop", repo, "--history", 0)
        slow = repo.plant("Wait for the stock", **MUCH_SLOWER)
        project.settle()

        [finding] = project.findings()
        trends = {each["metric"]: each for each in api(up, "/projects/shop/trends")}

    [change] = finding["culprit"]["metrics"]
    assert finding["commit"]["sha"] == slow
    assert (change["metric"], change["unit"], change["verdict"]) == ("waited", "ns", "regressed")
    assert "total waiting time" in finding["summary"]
    assert (trends["waited"]["label"], trends["waited"]["watched"]) == ("total waiting time", True)
    assert trends["waited"]["values"][-1] > MUCH_SLOWER["WAIT_US"] * 1000
    assert trends["p60"]["label"] == "p60 latency"


def test_it_is_in_the_json_schema(edited, tmp_path):
    printed = server_repo(tmp_path / "repo").tailwatch("schema", env=edited)

    assert printed.returncode == 0, printed.stderr
    assert '"waited"' in printed.stdout


def test_the_dashboard_is_given_its_label_and_unit(edited, tmp_path):
    command = [sys.executable, ROOT / "frontend/scripts/describe_api.py", tmp_path]
    subprocess.run(command, env=environment_for(tmp_path / "home", edited), check=True, timeout=120)

    described = json.loads((tmp_path / "metrics.json").read_text())["metrics"]["waited"]
    assert (described["label"], described["unit"]) == ("total waiting time", "ns")
