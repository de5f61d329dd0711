"""A full disk: a clear failure, nothing corrupted, and recovery once there is room.

The artifact store, the worker's folder and PostgreSQL each get a tmpfs, in a mount namespace of
this script's own, and each is filled in turn under a running server. It needs root. The arguments
choose among the cases; with none, all are run.
"""

import errno
import hashlib
import os
import random
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import django
import httpx
import psycopg
import yaml

from support import services
from support.projects import ENDED, api, patiently
from support.repos import server_repo, spec_text
from tailwatch.adapters.startup import use_settings
from tailwatch.core import full_disk
from tailwatch_cli.embedded import loopback, postgres
from tailwatch_cli.embedded.errors import ServiceError
from tailwatch_cli.embedded.supervisor import Supervisor

_INSIDE = "FULL_DISK_NAMESPACE"
PATIENCE_SECONDS = 900
BRIEF = {
    "load": {"connections": 1},
    "duration": "100ms",
    "budget": "500ms",
    "watch": {"p50": "900%"},
}


class Disk:
    def __init__(self, path, megabytes):
        self.path, self.filler = path, path / "filler"
        path.mkdir()
        self._options = f"size={megabytes}m,mode=755"

    def __enter__(self):
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", self._options, "tmpfs", self.path], check=True
        )
        return self

    def __exit__(self, *_):
        subprocess.run(["umount", "--lazy", self.path], check=True)

    def fill(self):
        with self.filler.open("ab", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(2**20))
            except OSError as error:
                assert error.errno == errno.ENOSPC

    @contextmanager
    def full(self):
        self.fill()
        try:
            yield
        finally:
            self.filler.unlink()

    def filled_if(self, flag):
        """A shell command, for a spec that fills it at a chosen moment."""
        return f"[ ! -e {flag} ] || cat /dev/zero >>{self.filler} 2>/dev/null || true; "


class Database:
    def __init__(self, folder, logs):
        self._where = folder, loopback.free_port(), secrets.token_hex()
        self._logs = logs

    def start(self):
        self.supervisor = Supervisor(self._logs)
        self.url = postgres.start(self.supervisor, *self._where)

    def stop(self):
        self.supervisor.__exit__()

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False

    def is_sound(self):
        """Reads every page, which tests its checksum, and holds each index against its table."""
        check = services.postgres_programs() / "pg_amcheck"
        command = [check, "--install-missing", "--heapallindexed", self.url]
        return subprocess.run(command).returncode == 0


class Bench:
    def __init__(self, folder, stack):
        from support.installation import Installation  # It needs Django to have started.

        self.folder, self.missed = folder, []
        sizes = {"store": 8, "worker": 96, "database": 192, "backups": 4}
        self.store, self.worker, self.rows, self.backups = (
            stack.enter_context(Disk(folder / name, size)) for name, size in sizes.items()
        )
        self.database = Database(self.rows.path / "postgres", folder / "logs")
        self.database.start()
        stack.callback(self.database.stop)
        self.server = Installation(folder, self.database.url, stack.enter_context(services.redis()))
        (self.worker.path / "tmp").mkdir()
        self.server._env |= {
            "TAILWATCH_HOME": str(self.worker.path),
            "TMPDIR": str(self.worker.path / "tmp"),
            "TAILWATCH_ARTIFACTS": str(self.store.path / "artifacts"),
        }
        stack.callback(self.server.stop)
        self.server.start()
        flags, filling = folder / "flags", self.worker.path / "filling"
        flags.mkdir()
        filling.mkdir()
        self.worker.filler = filling / "filler"
        granted = {"readable": [str(flags)], "writable": [str(filling)]}
        api(self.server, "/fleets/local", "PATCH", variables=granted)
        self.at_build, self.at_start = flags / "fill-at-build", flags / "fill-at-start"
        start = f"{self.worker.filled_if(self.at_start)}echo $$ >pid || exit 1; "
        spec = yaml.safe_load(spec_text(target={"start": f"{start}exec ./server $PORT"}, **BRIEF))
        spec["build"] = self.worker.filled_if(self.at_build) + spec["build"]
        repo = server_repo(folder / "repo", yaml.safe_dump(spec))
        self.repo = self.server.watch("shop", repo, "local")
        self.first = self.measure()
        assert self.first["state"] == "finished", self.first["summary"]
        self.first_log = self.server.log(self.first["id"])

    def call(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.server.token}"}
        url = f"{self.server.url}/api/v1{path}"
        return httpx.request(method, url, headers=headers, trust_env=False, timeout=120, **options)

    def ended(self, run_id):
        def look():
            reply = self.call("GET", f"/runs/{run_id}")
            return reply.is_success and reply.json()["state"] in ENDED and reply.json()

        return patiently(look, PATIENCE_SECONDS)

    def queue(self):
        self.repo.commit("Change a note", {"NOTE": secrets.token_hex()})
        return self.server.queue("shop")

    def measure(self):
        return self.ended(self.queue())

    def retry(self, run):
        return self.ended(api(self.server, f"/runs/{run['id']}/retry", "POST")["id"])

    def upload(self, content):
        return self.call("PUT", f"/projects/shop/artifacts/{'a' * 40}", content=content)

    def check(self, claim, holds, seen=""):
        print(
            f"  {'ok    ' if holds else 'MISSED'} {claim}{f': {seen}' if seen else ''}", flush=True
        )
        if not holds:
            self.missed.append(claim)

    def says_why(self, what, text):
        is_clear = full_disk.says_full(text) or "is full" in text
        self.check(f"{what} says why", is_clear, " ".join(text.split())[:160])

    def fails_clearly(self, run):
        self.says_why("the run", run["result"]["error"] or run["summary"])
        self.check("no commit is blamed", not run["result"]["failed_commit"])

    def has_recovered(self, run):
        self.check("with room, the run finishes", run["state"] == "finished", run["summary"][:100])
        numbers = [number for _, number, _ in self.server.rounds(run["id"])]
        self.check("its rounds are each there once", numbers and len(numbers) == len(set(numbers)))
        earlier = self.server.run(self.first["id"])["result"], self.server.log(self.first["id"])
        is_same = earlier[0] == self.first["result"] and earlier[1].startswith(self.first_log)
        self.check("the earlier result and log are as they were", is_same)

    def mirror_is_sound(self):
        (mirror,) = self.worker.path.glob("mirrors/*.git")
        done = subprocess.run(["git", "fsck", "--no-dangling"], cwd=mirror, capture_output=True)
        self.check("git fsck passes the mirror", done.returncode == 0, done.stderr.decode()[:200])


def store(bench):
    """The artifact store"""
    old, new = (random.Random(seed).randbytes(3 * 2**20) for seed in (1, 2))
    digest = bench.upload(old).json()["digest"]
    with bench.store.full():
        refused = bench.upload(new)
        bench.says_why(f"an upload's {refused.status_code}", refused.text)
        run = bench.measure()
        bench.check("a run still gives its result", run["state"] == "finished")
        bench.says_why("its log", api(bench.server, f"/runs/{run['id']}/log")["note"])
    (kept,) = bench.store.path.glob("artifacts/v1/projects/*/artifacts/*")
    is_whole = kept.name == digest and digest.endswith(
        hashlib.sha256(kept.read_bytes()).hexdigest()
    )
    bench.check("the earlier upload is whole, and no part of the new one is left", is_whole)
    bench.check("with room, the upload succeeds", bench.upload(new).is_success)
    run = bench.measure()
    bench.has_recovered(run)
    bench.check("its log is whole", not api(bench.server, f"/runs/{run['id']}/log")["note"])


def before_a_run(bench):
    """The worker's folder, before a run"""
    with bench.worker.full():
        run = bench.measure()
        bench.fails_clearly(run)
    bench.has_recovered(bench.retry(run))
    bench.mirror_is_sound()


def before_a_lease(bench):
    """The worker's folder, before a lease is made"""
    api(bench.server, "/fleets/local", "PATCH", idle_seconds=0)
    patiently(lambda: not api(bench.server, "/fleets/local")["leases"])
    api(bench.server, "/fleets/local", "PATCH", idle_seconds=300)
    with bench.worker.full():
        run = bench.retry(bench.first)
        bench.fails_clearly(run)
    bench.has_recovered(bench.retry(run))


def _filled_by_the_spec(bench, flag):
    flag.touch()
    run = bench.measure()
    bench.fails_clearly(run)
    flag.unlink()
    bench.worker.filler.unlink()
    bench.has_recovered(bench.retry(run))


def during_a_build(bench):
    """The worker's folder, during a build"""
    _filled_by_the_spec(bench, bench.at_build)


def as_a_target_starts(bench):
    """The worker's folder, as a target starts"""
    _filled_by_the_spec(bench, bench.at_start)


def tables(bench):
    """PostgreSQL's tables, during a run"""
    run_id = bench.queue()
    with bench.rows.full():
        for number in range(100):
            body = {"value": secrets.token_hex(20_000), "scopes": ["load"]}
            reply = bench.call("PUT", f"/projects/shop/secrets/S{number}", json=body)
            if not reply.is_success:
                break
        bench.says_why(f"a write's {reply.status_code}", reply.text)
        bench.check("reading works", bench.call("GET", f"/runs/{bench.first['id']}").is_success)
        # Long enough for a run to use up its tries, were these crashes counted against it.
        log, deadline = bench.folder / "server.log", time.monotonic() + 90
        while log.read_text().count(f"A step of Run {run_id} crashed") < 6:
            if time.monotonic() > deadline:
                break
            time.sleep(1)
    # PostgreSQL stops if its write-ahead log needs a new file meanwhile.
    if not bench.database.answers():
        bench.database.stop()
        bench.database.start()
    stored = len(bench.server.sql("SELECT 1 FROM projects_secret"))
    bench.check("just the writes that were accepted are stored", stored == number, stored)
    bench.has_recovered(bench.ended(run_id))
    bench.check("pg_amcheck passes", bench.database.is_sound())


def write_ahead_log(bench):
    """PostgreSQL's write-ahead log, during a run"""
    run_id = bench.queue()
    patiently(lambda: bench.server.run(run_id)["state"] not in ("queued", "preparing"))
    with bench.rows.full():
        with suppress(psycopg.OperationalError):
            for _ in range(100):
                bench.server.sql("SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()")
        try:
            for _ in range(200):
                bench.database.supervisor.tend()
                time.sleep(0.1)
            told = (bench.folder / "logs/postgres.log").read_text().rpartition("PANIC")[2]
        except ServiceError as error:
            told = str(error)
        lines = [line for line in told.splitlines() if full_disk.says_full(line)]
        bench.says_why("PostgreSQL, as it stops,", "".join(lines[-1:]))
        reply = bench.call("GET", f"/runs/{run_id}")
        is_told = reply.status_code == 503 or bench.database.answers()
        bench.check("the API says when the database is down", is_told, reply.text[:100])
    bench.database.stop()
    bench.database.start()
    bench.has_recovered(bench.ended(run_id))
    bench.check("pg_amcheck passes", bench.database.is_sound())


def backup(bench):
    """A backup's destination"""
    file = bench.backups.path / "backup.zip"
    with bench.backups.full():
        bench.says_why("the command", bench.server.cli("backup", file).stderr)
    bench.check("no part of it is left", not list(bench.backups.path.iterdir()))
    made = bench.server.cli("backup", file, "--database-only")
    checked = bench.server.cli("restore", file, "--check")
    bench.check("with room, it is whole", made.returncode == checked.returncode == 0)


CASES = (
    *(store, before_a_run, before_a_lease, during_a_build, as_a_target_starts),
    *(tables, write_ahead_log, backup),
)


def main(*chosen):
    if os.geteuid():
        sys.exit("Mounting a disk to fill needs root.")
    if not os.environ.get(_INSIDE):
        command = ["unshare", "--mount", "--propagation=private", sys.executable, *sys.argv]
        os.execvpe(command[0], command, os.environ | {_INSIDE: "1"})
    sys.path.append(str(Path(__file__).parents[2]))  # For build_tools.
    use_settings()
    django.setup()
    cases = {case.__name__: case for case in CASES}
    with tempfile.TemporaryDirectory(prefix="tailwatch-full-") as folder, ExitStack() as stack:
        bench = Bench(Path(folder), stack)
        for case in [cases[name] for name in chosen or cases]:
            print(case.__doc__, flush=True)
            case(bench)
        api(bench.server, "/fleets/local", "PATCH", idle_seconds=0)
        patiently(lambda: not api(bench.server, "/fleets/local")["leases"])
        print("No lease is left.")
    print(f"The bar is {'missed' if bench.missed else 'met'}.")
    return bool(bench.missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
