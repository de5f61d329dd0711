"""Sweeps and variants from a checkout, on real compiled servers."""

import json
import re

import yaml

from support.repos import server_repo
from support.sweeps import BRIEF, CONFIG_SWEEP, cluster_repo
from support.upstream import program


def test_startup_that_turns_quadratic_in_configuration_size_is_flagged(tmp_path):
    repo = cluster_repo(tmp_path / "repo")
    repo.plant("Refuse a repeated name", SCANS_FOR_REPEATS=1)

    done = repo.tailwatch("compare", "HEAD~", "HEAD", timeout=900)

    assert done.returncode == 1, done.stdout + done.stderr
    assert re.search(
        r"Regressed: start-up time in config went from \w+ to .* in clusters", done.stdout
    )
    base, head = map(float, re.search(r"startup.growth +n\^(\S+) → n\^(\S+)", done.stdout).groups())
    assert base < 1.4 < head
    assert re.search(r"config +20000 +[\d.]+ MB → [\d.]+ MB +[\d.]+ m?s → [\d.]+ m?s", done.stdout)


def test_startup_that_is_slower_but_still_linear_is_not_flagged(tmp_path):
    repo = cluster_repo(tmp_path / "repo", CONFIG_SWEEP | {"budget": "40s"})
    # A wait takes as long on a busy machine as on a quiet one, which work does not.
    repo.plant("Wait for each cluster", CLUSTER_WORK=0, CLUSTER_WAIT_US=20)
    repo.plant("Wait three times as long", CLUSTER_WORK=0, CLUSTER_WAIT_US=60)

    status, result = repo.tailwatch_json("compare", "HEAD~", "HEAD", timeout=900)

    assert (status, [each["metric"] for each in result["metrics"]]) == (0, ["startup.growth"])
    (sweep,) = result["sweeps"]
    largest = sweep["points"][-1]["metrics"]
    assert largest["head"]["startup"]["value"] > 2 * largest["base"]["startup"]["value"]
    assert 0.5 < sweep["curves"][0]["exponents"]["head"]["startup"]["value"] < 1.6


def test_values_reach_the_build_the_target_and_the_load(tmp_path):
    points = {
        "small": {"kb": 1, "target.descriptor_limit": 100, "load.connections": 1},
        "large": {"kb": 40_000, "target.descriptor_limit": 200, "load.connections": 2},
    }
    spec = {
        "build": "cc -O2 -pthread -DWORKING_SET_KB=$PARAM_KB -o server server.c",
        "target": {"start": 'echo $PARAM_SIZE $(ulimit -n) >>"$SEEN"; exec ./server $PORT'},
        "scenarios": {"all": BRIEF | {"sweep": {"size": points}}},
    }
    repo, seen = server_repo(tmp_path / "repo", yaml.safe_dump(spec)), tmp_path / "seen"

    done = repo.tailwatch("measure", "--trials", 2, "--json", env={"SEEN": str(seen)})

    assert done.returncode == 0, done.stderr
    assert set(seen.read_text().splitlines()) == {"small 100", "large 200"}
    assert len(re.findall(r"Building \w+ with PARAM_KB", done.stderr)) == 2
    large, small = (
        each["metrics"]["head"] for each in json.loads(done.stdout)["sweeps"][0]["points"]
    )
    assert large["rss"]["value"] - small["rss"]["value"] > 35e6
    assert small["requests_per_cpu"]["value"] > 0


def test_a_measured_point_shows_its_interval(tmp_path):
    scenario = BRIEF | {"duration": "100ms", "sweep": {"load.connections": [1, 2]}}
    spec = {
        "build": "cc -O2 -pthread -o server server.c",
        "target": {"start": "exec ./server $PORT"},
        "scenarios": {"few": scenario},
    }
    repo = server_repo(tmp_path / "repo", yaml.safe_dump(spec))

    often, once = (repo.tailwatch("measure", "--trials", trials).stdout for trials in (6, 1))

    assert re.search(r"(?m)^few +2 .* [µm]s ±\d+%", often), often
    assert re.search(r"(?m)^few +2 .* [µm]s", once), once
    assert "±" not in once


def test_direct_against_proxied_on_one_commit(tmp_path):
    """The proxy holds each request back, by letting through only 20 a second."""
    conf = """
        daemon off; master_process off; error_log stderr; pid nginx.pid; events {}
        http {
          access_log off; client_body_temp_path body; proxy_temp_path proxy;
          fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
          limit_req_zone all zone=all:1m rate=20r/s;
          server {
            listen ${{ HOST }}:${{ PORT }};
            location / {
              limit_req zone=all burst=100;
              proxy_pass http://${{ UPSTREAM_HOST }}:${{ UPSTREAM_PORT }};
            }
          }
        }"""
    start = f'exec {program("nginx")} -e stderr -p "$SIDE_DIR" -c nginx.conf'
    scenario = {"duration": "200ms", "sweep": {"load.to": ["upstream", "target"]}}
    spec = {
        "target": {"start": start, "ready": "tcp", "files": {"nginx.conf": conf}, "upstream": True},
        "scenarios": {"hop": BRIEF | scenario | {"watch": {"throughput": "20%"}, "budget": "200s"}},
    }
    repo = server_repo(tmp_path / "repo", yaml.safe_dump(spec))

    status, result = repo.tailwatch_json("variants", "--between", "to=upstream", "to=target")

    assert (status, result["base"]) == (1, result["head"]), result
    assert result["contrast"] == {"of": "variants", "base": "to=upstream", "head": "to=target"}
    (metric,) = result["metrics"]
    assert (metric["scenario"], metric["head"] < 40 < metric["base"]) == ("hop", True)
