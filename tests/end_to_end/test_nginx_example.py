import json
import subprocess
from pathlib import Path

from support.repos import Repo
from support.services import environment_for
from support.upstream import program

RUN = Path(__file__).parents[2] / "examples/run"
PROXYING = "proxy_http_version 1.1;"


def test_it_runs_as_it_is_and_catches_a_slower_route(tmp_path):
    sbin = Path(program("nginx")).parent
    env = environment_for(tmp_path / "home", {"TAILWATCH_EXAMPLE_RUNS": str(tmp_path)})
    ran = subprocess.run([RUN, "nginx", "measure", "--json"], env=env, capture_output=True)

    assert ran.returncode == 0, ran.stdout + ran.stderr
    found = {(m["scenario"], m["metric"]): m["value"] for m in json.loads(ran.stdout)["metrics"]}
    assert found["direct", "throughput"] > 0 < found["proxied", "throughput"]

    repo = Repo(tmp_path / "nginx")
    config = (repo.path / "nginx.conf").read_text()
    config = config.replace(PROXYING, f"{PROXYING} proxy_set_header x-test-delay 20ms;")
    # Shorter trials, and none for a metric that only a quiet machine can decide.
    spec = (repo.path / "tailwatch.yml").read_text()
    spec = spec.replace(", cpu_per_request: 5%}", "}\n    duration: 300ms")
    spec = spec.replace("rps: 2000, connections: 4", "rps: 200, connections: 16")
    repo.commit("Have the backend wait", {"nginx.conf": config, "tailwatch.yml": spec})
    options = ("--scenario", "proxied", "--pairing", "sequential")
    status, result = repo.tailwatch_json(
        "compare", "HEAD~", "HEAD", *options, env={"PATH": f"{env['PATH']}:{sbin}"}
    )

    verdicts = {each["metric"]: each["verdict"] for each in result["metrics"]}
    assert (status, verdicts["p50"]) == (1, "regressed"), result


def test_an_unknown_name_lists_the_examples():
    ran = subprocess.run([RUN, "apache"], capture_output=True, text=True)
    assert ran.returncode == 2
    assert {"nginx", "haproxy", "envoy", "go", "rust", "python"} <= set(ran.stderr.split())
