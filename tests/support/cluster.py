"""Several machines of one installation, as processes on this one.

Each has a home of its own. They share PostgreSQL, Redis and the artifact store, and nothing else.
"""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import redis
from cryptography.fernet import Fernet

from support import services
from support.projects import patiently
from tailwatch_cli.embedded import loopback
from tailwatch_cli.embedded import postgres as embedded_postgres
from tailwatch_cli.embedded import redis as embedded_redis
from tailwatch_cli.embedded.process import Command, Process
from tailwatch_cli.embedded.supervisor import Supervisor

WORKER = (
    *("celery", "--app=tailwatch_workers.tasks", "worker", "--pool=threads", "--concurrency=15"),
    *("--queues=measure,terraform,deliver,reap,default", "--without-gossip", "--without-mingle"),
    "--without-heartbeat",
)


class Service:
    """PostgreSQL or Redis, which comes back on the same port with the same folder."""

    def __init__(self, start, folder, password=None):
        self._start, self.folder = start, folder
        self._address = loopback.free_port(), password or secrets.token_hex()

    def start(self):
        self._running = ExitStack()
        supervisor = self._running.enter_context(Supervisor(self.folder / "logs"))
        self.url = self._start(supervisor, self.folder / "service", *self._address)

    def stop(self):
        self._running.close()


@contextmanager
def running(start, folder, password=None):
    service = Service(start, Path(folder), password)
    try:
        service.start()
        yield service
    finally:
        service.stop()


class Machine:
    def __init__(self, home, settings):
        home.mkdir(parents=True)
        self.home, self.port = home, loopback.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = services.environment_for(home, settings)
        self._processes = {}

    def manage(self, *arguments):
        command = [sys.executable, "-m", "tailwatch.manage", *arguments]
        return subprocess.check_output(command, env=self.env, start_new_session=True)

    def start(self, *roles):
        web = "gunicorn", "tailwatch.site.wsgi", f"--bind=127.0.0.1:{self.port}"
        commands = {
            "worker": WORKER,
            "scheduler": ("tailwatch_workers.scheduler",),
            "web": (*web, "--threads=8", "--no-control-socket"),
        }
        for role in roles or commands:
            noting_its_id = "sh", "-c", 'echo $$ >"$0"; exec "$@"', self.home / f"{role}.pid"
            argv = [*noting_its_id, sys.executable, "-m", *commands[role]]
            command = Command(role, argv, env=self.env, signal_main_only=True, grace_seconds=1)
            self._processes[role] = Process(command, self.home / f"{role}.log")

    def wait_until_ready(self):
        patiently(lambda: loopback.answers(self.port, "/healthz"))

    def kill(self, role):
        """Whatever it had started ends with it, as in a container."""
        os.kill(int((self.home / f"{role}.pid").read_text()), signal.SIGKILL)
        self._processes.pop(role).stop()

    def exited(self):
        """The roles whose processes ended by themselves."""
        return [role for role, process in self._processes.items() if process.status is not None]

    def stop(self):
        for process in self._processes.values():
            process.ask_to_stop()
        for process in self._processes.values():
            process.stop()


def shared_settings(folder, database_url, redis_url):
    return {
        "DATABASE_URL": database_url,
        "REDIS_URL": redis_url,
        "DJANGO_SETTINGS_MODULE": "tailwatch.site.settings",
        "TAILWATCH_ARTIFACTS": str(folder / "artifacts"),
        "TAILWATCH_SECRET_KEY": secrets.token_hex(),
        "TAILWATCH_ENCRYPTION_KEY": Fernet.generate_key().decode(),
        "TAILWATCH_TERRAFORM": str(services.terraform_path()),
        "TAILWATCH_ALLOWED_NETWORKS": "127.0.0.0/8",
    }


class Cluster:
    """Each machine has a web process, a worker for every queue and a scheduler."""

    def __init__(self, folder, postgres, broker, machines, settings):
        self.folder, self.postgres, self.redis = folder, postgres, broker
        shared = shared_settings(folder, postgres.url, broker.url) | settings
        self.machines = [Machine(folder / f"machine-{n}", shared) for n in range(machines)]
        self.url, self._database = self.machines[0].url, None

    def start(self):
        self.token = json.loads(self.machines[0].manage("bootstrap", "--migrate", "-v0"))["token"]
        for machine in self.machines:
            machine.start()
        for machine in self.machines:
            machine.token = self.token
            machine.wait_until_ready()
        count = "SELECT count(*) FROM fleets_station"
        patiently(lambda: self.sql(count) == [(len(self.machines),)])

    def stop(self):
        for machine in self.machines:
            machine.stop()
        if self._database:
            self._database.close()

    def wait_until_heard_from(self, machine, since):
        """Its worker has reported in after that time on the database's clock."""
        name = uuid.uuid5(uuid.NAMESPACE_OID, (machine.home / "station").read_text().strip())
        query = "SELECT 1 FROM fleets_station WHERE id = %s AND seen_at > %s"
        patiently(lambda: self.sql(query, name, since))

    def sql(self, query, *parameters):
        if self._database:
            with suppress(psycopg.OperationalError):  # PostgreSQL has restarted.
                return self._database.execute(query, parameters or None).fetchall()
        self._database = psycopg.connect(self.postgres.url, autocommit=True)
        return self._database.execute(query, parameters or None).fetchall()

    def column(self, query, *parameters):
        return [value for (value,) in self.sql(query, *parameters)]

    def empty_redis(self):
        with redis.Redis.from_url(self.redis.url) as client:
            client.flushall()

    def crash_postgres(self):
        """No checkpoint is made, so its next start replays the log."""
        pid_file = self.postgres.folder / "service/data/postmaster.pid"
        postmaster = psutil.Process(int(pid_file.read_text().partition("\n")[0]))
        postmaster.send_signal(signal.SIGQUIT)
        services.wait_until(lambda: not services.still_running([postmaster]))


@contextmanager
def cluster(folder, machines=2, **settings):
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tailwatch-test-")))
        postgres = stack.enter_context(running(embedded_postgres.start, scratch / "postgres"))
        broker = stack.enter_context(running(embedded_redis.start, scratch / "redis"))
        made = Cluster(Path(folder), postgres, broker, machines, settings)
        stack.callback(made.stop)
        made.start()
        yield made
