"""Freezes today's stored formats, from a real run, for test_frozen.py to open ever after.

    PYTHONPATH=tests .venv/bin/python tests/frozen/freeze.py NAME

Run it at each release, with the version for a name. A folder that is there is never changed.
"""

import base64
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import psycopg
from cryptography.fernet import Fernet

from support.imports import go_test
from support.projects import ENDED, WatchedProject, api, patiently
from support.repos import MUCH_SLOWER, server_repo
from support.services import running_up
from support.web import web
from tailwatch.core import resources
from tailwatch.ops.backups import archive

KEY = base64.urlsafe_b64encode(b"not a secret, only for fixtures.").decode()
ENV = {"TAILWATCH_ENCRYPTION_KEY": KEY, "TAILWATCH_BASE_URL": "http://tailwatch.example.com"}
CHECKOUT = Path(__file__).resolve().parents[2]
# Sentences that are put together on request may be reworded, and scrubbing moves a log's cursor.
FREE_TO_CHANGE = {"summary", "note", "unavailable", "cursor"}


def upload(up, method, path, content):
    headers = {"Authorization": f"Bearer {up.token}", "Content-Type": "application/octet-stream"}
    reply = httpx.request(
        method, f"{up.url}/api/v1{path}", content=content, headers=headers, trust_env=False
    )
    return reply.raise_for_status().json()


def live_a_little(up, repo):
    """A regression with its finding and message, an import, an upload and a secret."""
    project = WatchedProject(up, "shop", repo, "--history", 0)
    api(up, "/projects/shop/secrets/TOKEN", "PUT", value="made up", scopes=["load"])
    slow = repo.plant("Check the stock", **MUCH_SLOWER)
    patiently(project.findings, 3600)
    patiently(lambda: all(run["state"] in ENDED for run in project.runs()), 3600)
    upload(up, "PUT", f"/projects/shop/artifacts/{slow}", b"a program")
    made = upload(up, "POST", "/projects/shop/imports?filename=go.txt", go_test(Parse=120))
    patiently(lambda: api(up, f"/imports/{made['id']}")["state"] in ENDED)
    project.settle()
    api(up, "/fleets/local", "PATCH", idle_seconds=0)
    patiently(lambda: not api(up, "/fleets/local")["leases"])


def routes(up):
    yield from (f"/projects/shop/{each}" for each in ("findings", "artifacts", "secrets"))
    yield from ("/projects/shop/channels", "/projects/shop/trend?scenario=steady&metric=p50")
    for finding in api(up, "/projects/shop/findings")["items"]:
        yield f"/findings/{finding['id']}"
    for source in api(up, "/projects/shop/imports")["items"]:
        yield f"/imports/{source['id']}/results"
    for run in api(up, "/projects/shop/runs")["items"]:
        yield from (f"/runs/{run['id']}", f"/runs/{run['id']}/log")
        for comparison in api(up, f"/runs/{run['id']}")["comparisons"]:
            for part in ("rounds", "profiles"):
                yield f"/comparisons/{comparison['id']}/{part}"


def facts(answer):
    if isinstance(answer, dict):
        return {key: facts(value) for key, value in answer.items() if key not in FREE_TO_CHANGE}
    return [facts(each) for each in answer] if isinstance(answer, list) else answer


def result_files(up):
    exported = api(up, "/comparisons/1/export?format=json")
    with web(lambda *_: (200, b"ok")) as site:
        flags = ["--rps", "200", "--duration", "1", f"{site.url}/", "--output-format"]
        loads = {
            f"load-{kind}.json": subprocess.check_output(
                [resources.binary("tailwatch-load"), *flags, kind]
            )
            for kind in ("json", "tailwatch")
        }
    return loads | {"comparison.json": json.dumps(exported).encode()}


def scrubber(folder):
    """Takes this machine's paths and name out of a text, and out of what is encrypted in it."""
    cipher = Fernet(KEY)
    swaps = {
        re.escape(str(folder)): "/srv/example",
        re.escape(str(CHECKOUT)): "/opt/tailwatch",
        re.escape(str(resources.cache())): "/opt/cache",
        rf"{re.escape(str(Path.home()))}\b": "/home/example",
        rf"\b{re.escape(socket.gethostname())}\b": "example-host",
    }

    def scrub(content):
        for own, neutral in swaps.items():
            content = re.sub(own.encode(), neutral.encode(), content)
        return re.sub(
            rb"(?<=v1:)gAAAA[\w=-]+",
            lambda token: cipher.encrypt(scrub(cipher.decrypt(token[0]))),
            content,
        )

    return scrub


def copy_scrubbed(source, destination, scrub):
    with source.open("rb") as old, destination.open("wb") as new, archive.writing(new) as writer:
        backup = archive.Archive(old)
        for name, member in backup.manifest.members().items():
            written = writer.add(name, [scrub(b"".join(backup.chunks(name)))])
            member.size, member.sha256 = written.size, written.sha256
        writer.finish(backup.manifest)


def main(name):
    destination = Path(__file__).with_name(name)
    if destination.exists():
        sys.exit(f"{destination} is frozen already.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        repo, scrub = (
            server_repo(folder / "shop"),
            scrubber(folder),
        )
        with running_up(folder / "home", env=ENV | {"TAILWATCH_POLL_SECONDS": "2"}) as up:
            live_a_little(up, repo)
            answers = {route: facts(api(up, route)) for route in routes(up)}
            files = result_files(up) | {"answers.json": json.dumps(answers).encode()}
            with psycopg.connect(up.services["database"]) as database:
                database.execute("UPDATE accounts_user SET password = '!'")
                database.execute("TRUNCATE accounts_apitoken, accounts_loginlink")
            made = up.cli("backup", folder / "backup.zip", "--with-key")
            assert made.returncode == 0, made.stderr
        frozen = folder / "frozen"
        frozen.mkdir()
        for file, content in files.items():
            (frozen / file).write_bytes(scrub(content))
        copy_scrubbed(folder / "backup.zip", frozen / "backup.zip", scrub)
        shutil.copytree(frozen, destination)
    print(f"Froze {destination}")


if __name__ == "__main__":
    main(*sys.argv[1:])
