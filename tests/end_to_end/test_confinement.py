"""What a project's commands can reach of the server that runs them on its local fleet."""

import json
import shlex

from support import services
from support.projects import WatchedProject
from support.repos import server_repo, spec_text


def test_a_build_reaches_neither_the_servers_files_nor_its_processes(shared_up, tmp_path):
    home, other_project = shared_up.home, shared_up.home / "builds" / "0"
    other_project.mkdir(parents=True, exist_ok=True)
    (other_project / "marker").write_text("another project's")
    repo = server_repo(tmp_path / "repo")
    database = json.loads((home / "server.json").read_text())["services"]["database"]
    port = database.rpartition(":")[2].partition("/")[0]
    psql = services.postgres_programs() / "psql"
    probes = {
        "own folder": "echo >marker",
        "own home": "test -w $HOME",
        "psql itself": f"{psql} --version",
        "key": f"cat {home}/secrets.json",
        "token": f"cat {home}/server.json",
        "other project": f"cat {other_project}/marker",
        "repository": f"cat {repo.path}/server.c",
        "environment": f"cat /proc/{shared_up.pid}/environ",
        "way round": f"cat /proc/{shared_up.pid}/root{home}/secrets.json",
        "signal": f"kill -0 {shared_up.pid}",
        "database": f"{psql} -w -h 127.0.0.1 -p {port} -U tailwatch -c 'SELECT 1'",
    }
    tries = (
        f"if sh -c {shlex.quote(command)} >/dev/null 2>&1; then echo 'reached: {name}'; fi"
        for name, command in probes.items()
    )
    build = json.dumps("; ".join([*tries, f"touch {home}/marker || true", probes["key"]]))
    project = WatchedProject(shared_up, "curious", repo, "--history", 0)
    repo.commit("Look", {"tailwatch.yml": f"build: {build}\n" + spec_text().split("\n", 1)[1]})
    (run,) = project.settle()
    lines = (line.partition("reached: ")[2] for line in run["result"]["error"].splitlines())
    assert list(filter(None, lines)) == ["own folder", "own home", "psql itself"]
    assert not (home / "marker").exists()
    assert "Commands on this fleet run in a sandbox" in run["result"]["error"]
