"""Every outbound call ends by its deadline, at whichever stage the other side drags it out."""

import socket
import threading
from types import SimpleNamespace
from uuid import uuid4

import pytest
from django.utils import timezone

from support.slow_endpoints import BODY, HEADERS, SMTP_GREETING, TLS_HANDSHAKE, trickling
from tailwatch.adapters import outbound, smtp
from tailwatch.adapters.channels import email
from tailwatch.adapters.channels.base import Destination, Message
from tailwatch.apps.forges.github import GitHub
from tailwatch.ops.doctor import services
from tailwatch.ops.doctor.runner import outcomes_of

MESSAGE = Message(uuid4(), timezone.now(), "A headline", [], {"See": "https://example.com"})


@pytest.fixture(autouse=True)
def short_deadlines(monkeypatch, settings):
    settings.ALLOWED_NETWORKS = ["127.0.0.0/8"]
    monkeypatch.setattr(outbound, "DEADLINE_SECONDS", 0.5)
    monkeypatch.setattr(smtp, "DEADLINE_SECONDS", 0.5)


def post(url):
    return outbound.request("POST", url, b"{}")


def download(url, **options):
    with outbound.download(url, {}, guarded=True, **options) as response:
        return response.read()


def ask_forge(url):
    return GitHub(SimpleNamespace(api_url=url, repository="a/b", token="token")).pull_request(1)


@pytest.mark.parametrize(
    ("call", "opening"),
    [
        *((call, stage) for call in (post, download) for stage in (TLS_HANDSHAKE, HEADERS)),
        *((download, BODY), (ask_forge, HEADERS), (ask_forge, BODY)),
    ],
)
def test_a_trickle_is_given_up_on_and_may_be_tried_again(call, opening):
    with trickling(opening) as server:
        with pytest.raises(outbound.SendError, match=r"within 0\.5 s|too slow") as raised:
            call(server.url)
        assert (server.finished, raised.value.permanent) == (0, False)


def test_a_message_counts_as_taken_though_the_answers_body_trickles(monkeypatch):
    monkeypatch.setattr(outbound, "DEADLINE_SECONDS", 2)
    with trickling(BODY) as server:
        assert (post(server.url).ok, server.finished) == (True, 0)


def test_a_large_download_gets_more_time_for_its_body_alone(monkeypatch):
    with trickling(HEADERS) as server, pytest.raises(outbound.SendError, match=r"within 0\.5 s"):
        download(server.url, seconds=60)
    monkeypatch.setattr(outbound, "DEADLINE_SECONDS", 2)
    with trickling(BODY, most_bytes=50) as server:
        assert download(server.url, seconds=60) == b"x" * 50


@pytest.mark.parametrize("opening", [SMTP_GREETING, TLS_HANDSHAKE])
def test_a_mail_server_that_trickles(settings, opening):
    with trickling(opening) as server:
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
        settings.EMAIL_USE_SSL = opening == TLS_HANDSHAKE
        with pytest.raises(outbound.SendError, match=r"within 0\.5 s"):
            email.send(Destination("team@example.com"), MESSAGE)
        assert "within 0.5 s" in outcomes_of(services.check_mail)[0].summary
        assert server.finished == 0


def test_the_doctor_does_not_wait_for_a_prometheus_that_trickles(settings):
    settings.ALLOWED_NETWORKS = []
    with trickling() as server:
        settings.PROMETHEUS_URL = server.url
        assert "within 0.5 s" in outcomes_of(services.check_prometheus)[0].summary


def test_a_name_server_that_does_not_answer(monkeypatch, settings):
    settings.EMAIL_HOST, over = "mail.example", threading.Event()
    monkeypatch.setattr(socket, "getfqdn", lambda: "localhost")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: over.wait(60) and [])
    try:
        with pytest.raises(outbound.SendError, match="name server gave no answer"):
            post("https://hooks.example/x")
        with pytest.raises(outbound.SendError, match=r"within 0\.5 s"):
            email.send(Destination("team@example.com"), MESSAGE)
    finally:
        over.set()
