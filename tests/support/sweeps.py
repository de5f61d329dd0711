"""A compiled server whose start-up depends on how many clusters it is configured with."""

from pathlib import Path

import yaml

from support.repos import ALIGNED, SERVER, Repo

CLUSTERS = Path(__file__).with_name("clusters.c")
BRIEF = {"load": {"connections": 1}, "warmup": "0", "duration": "30ms"}
CONFIG_SWEEP = BRIEF | {
    "sweep": {"clusters": [200, 2000, 20000]},
    "budget": "200s",
    "watch": {"startup.growth": 0.4},
}


def cluster_repo(path, scenario=CONFIG_SWEEP):
    spec = {
        "build": f"cc -O2 -pthread {ALIGNED} -o server server.c clusters.c",
        "target": {
            "before_start": 'seq -f "outbound|8080||service-%.0f" $PARAM_CLUSTERS >clusters.conf',
            "start": "exec ./server $PORT",
        },
        "scenarios": {"config": scenario},
    }
    repo = Repo(path)
    files = {"server.c": SERVER.read_bytes(), "clusters.c": CLUSTERS.read_bytes(), "planted.h": ""}
    repo.commit("Add the server", files | {"tailwatch.yml": yaml.safe_dump(spec, sort_keys=False)})
    return repo
