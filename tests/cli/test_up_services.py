import os
import smtplib
import stat
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
import redis

from support import services
from tailwatch_cli.embedded import loopback, postgres, programs
from tailwatch_cli.embedded.errors import ServiceError
from tailwatch_cli.embedded.supervisor import Supervisor


@contextmanager
def database_in(home, password="secret"):
    with Supervisor(home / "logs") as supervisor:
        url = postgres.start(supervisor, home / "postgres", loopback.free_port(), password)
        with psycopg.connect(url, autocommit=True) as connection:
            yield connection


def test_postgres_keeps_its_data_in_a_private_home_and_recovers_from_debris(tmp_path):
    home = tmp_path / "it's a home"
    (home / "postgres/staging/data").mkdir(parents=True)
    (home / "postgres/staging/data/PG_VERSION").write_text("an interrupted initdb")
    home.chmod(0o700)
    with database_in(home) as database:
        database.execute("CREATE TABLE kept AS SELECT 'é' AS value")
        database.execute("CREATE DATABASE another")
    assert stat.S_IMODE(home.stat().st_mode) == 0o700

    moved = home.rename(tmp_path / "moved")
    # As after a power cut, when the recorded id has gone to some other program.
    (moved / "postgres/data/postmaster.pid").write_text(f"{os.getpid()}\n")
    with database_in(moved) as database:
        assert database.execute("SELECT upper(value) FROM kept").fetchone() == ("É",)

    refused = pytest.raises(ServiceError, match="password authentication failed")
    with refused, database_in(moved, password="wrong"):
        pass


def test_redis_needs_its_password():
    with services.redis() as url:
        assert redis.Redis.from_url(url).ping()
        with pytest.raises(redis.AuthenticationError):
            redis.Redis(loopback.HOST, urlsplit(url).port).ping()


def test_the_mail_catcher_shows_what_it_is_sent():
    with services.mailpit() as (smtp_url, http_url):
        with smtplib.SMTP(loopback.HOST, urlsplit(smtp_url).port, "localhost") as smtp:
            smtp.sendmail("a@example.com", "b@example.com", "Subject: Slower\r\n\r\nBy 8%")
        caught = httpx.get(f"{http_url}/api/v1/messages", trust_env=False).json()["messages"]
    assert [message["Subject"] for message in caught] == ["Slower"]


def test_a_failed_download_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("TAILWATCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TAILWATCH_CONDA_CHANNEL", (tmp_path / "no-channel").as_uri())
    expected = r"(?s)Could not install mailpit.*TAILWATCH_CONDA_CHANNEL"
    with Supervisor(tmp_path) as supervisor, pytest.raises(ServiceError, match=expected):
        programs.install(supervisor, programs.MAILPIT)
