"""Result files as other tools write them, and a team that uploads them."""

import json
import os
import subprocess
import time
from urllib.parse import urlencode

import numpy as np

DAY = 86_400


def go_test(**times):
    lines = [f"Benchmark{name}-8 \t 1000\t {ns} ns/op" for name, ns in times.items()]
    return "\n".join(
        ["goos: linux", "goarch: amd64", "pkg: shop", *lines, "PASS", "ok  \tshop\t1.2s\n"]
    )


def data_js(commits, tool="go", unit="ns/op", **series):
    entries = [
        {
            "commit": {"id": sha, "message": "A change", "timestamp": "2024-01-02T03:04:05Z"},
            "date": 1_700_000_000_000 + index,
            "tool": tool,
            "benches": [
                {"name": name, "value": values[index], "unit": unit}
                for name, values in series.items()
            ],
        }
        for index, sha in enumerate(commits)
    ]
    whole = {"lastUpdate": 1, "repoUrl": "https://git.example/shop", "entries": {"Suite": entries}}
    return f"window.BENCHMARK_DATA = {json.dumps(whole, indent=2)}"


def noisy(*levels, seed=0):
    """Each of `levels` is a value and how many results have it."""
    values = np.concatenate([np.full(count, float(value)) for value, count in levels])
    return (values * np.random.default_rng(seed).normal(1, 0.01, len(values))).round(2).tolist()


def many_commits(repo, count, days_ago=0):
    """Their hashes, oldest first."""
    who = f"committer Test Author <test@example.com> {int(time.time()) - days_ago * DAY} +0000"
    script = "".join(
        f"commit refs/heads/main\n{who}\ndata <<END\nChange {number}\nEND\n"
        + ("" if number else "from refs/heads/main^0\n")
        for number in range(count)
    )
    env = os.environ | {"GIT_DIR": str(repo.path / ".git")}
    subprocess.run(["git", "fast-import", "--quiet"], input=script.encode(), env=env, check=True)
    return repo.git("rev-list", "--reverse", f"-{count}", "main").split()


def send(api, content, project="shop", kind="application/octet-stream", **options):
    return api.client.post(
        f"/api/v1/projects/{project}/imports?{urlencode(options)}", content, kind
    )


def upload(team, content, **options):
    """The import, once its step has run."""
    from support.team import step  # Its models need Django to have started.
    from tailwatch_workers.imports.lifecycle import advance_import

    reply = send(team.api, content, **options)
    assert reply.status_code == 202, reply.content
    step(team.project.imports.get(id=reply.json()["id"]), advance_import)
    return team.api("GET", f"/imports/{reply.json()['id']}")
