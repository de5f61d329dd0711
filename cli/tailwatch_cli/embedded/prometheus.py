"""Prometheus, scraping the web server."""

import json
from pathlib import Path

from tailwatch import resources
from tailwatch_cli.embedded import loopback, programs
from tailwatch_cli.embedded.files import private_dir, write_private
from tailwatch_cli.embedded.process import Command, plain_environment
from tailwatch_cli.embedded.supervisor import Supervisor


def start(supervisor: Supervisor, folder: Path, port: int, web_port: int, token: str) -> str:
    """Starts the server and returns its URL."""
    executable = programs.install(supervisor, programs.PROMETHEUS) / "prometheus"
    supervisor.report("Starting Prometheus")
    private_dir(folder)
    for shipped in (resources.dashboards_dir() / "prometheus").glob("*.yml"):
        write_private(folder / shipped.name, shipped.read_text())
    targets = [{"targets": [f"{loopback.HOST}:{web_port}"]}]
    write_private(folder / "targets.json", json.dumps(targets))
    write_private(folder / "metrics-token", token)
    argv: list[str | Path] = [executable, "--config.file", folder / "prometheus.yml"]
    argv += ["--storage.tsdb.path=data", f"--web.listen-address={loopback.HOST}:{port}"]
    # Its default lets any page that the user visits read the API.
    argv += ["--web.cors.origin=^$"]
    command = Command("prometheus", argv, env=plain_environment(), cwd=folder, grace_seconds=10)
    supervisor.start(command, ready=lambda: loopback.answers(port, "/-/ready"))
    return loopback.url(port)
