from datetime import timedelta
from urllib.parse import urlsplit

import httpx
import pytest
from django.utils import timezone

from support import services
from support.rows import commit_at, make_due, make_finding, make_project
from support.slack import slack
from tailwatch.alerts.models import Delivery
from tailwatch.alerts.sending import send_delivery
from tailwatch.steps import claimed


@pytest.fixture
def webhook(db, settings):
    settings.ALLOWED_NETWORKS = ["127.0.0.0/8"]
    with slack() as server:
        yield server


def alert(kind, address, subject="A change"):
    project = make_project()
    project.channels.create(kind=kind, address=address)
    commit_at(project, 1, subject)
    make_finding(project)
    return attempt()


def attempt():
    make_due(Delivery.objects.get())
    with claimed(Delivery, Delivery.objects.get().id) as claim:
        send_delivery(claim)
    return Delivery.objects.get()


def test_a_rate_limit_is_waited_out_and_the_message_sent_once(webhook):
    webhook.script.append((429, "rate_limited", {"Retry-After": "1800"}))
    delivery = alert("slack", webhook.url)
    assert delivery.state == "pending"
    assert delivery.due_at > timezone.now() + timedelta(minutes=20)
    assert attempt().state == attempt().state == "sent"
    assert len(webhook.messages) == 1


def test_a_permanent_error_is_shown_and_not_retried(webhook):
    webhook.script.append((410, "channel_is_archived", {}))
    delivery = alert("slack", webhook.url)
    assert (delivery.state, delivery.due_at) == ("failed", None)
    assert delivery.error == "Slack answered 410: channel_is_archived"


def test_a_title_that_grows_when_escaped_still_fits(webhook):
    assert alert("slack", webhook.url, subject="<&>" * 1000).state == "sent"


def test_loopback_is_refused_unless_allowed(webhook, settings):
    settings.ALLOWED_NETWORKS = []
    delivery = alert("slack", webhook.url)
    assert (delivery.state, webhook.messages) == ("failed", [])
    assert "webhook-secret" not in delivery.error


def test_mail_waits_for_a_server_to_be_set(db, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    delivery = alert("email", "team@example.com")
    assert (delivery.state, delivery.error) == ("pending", "no mail server is set; set EMAIL_URL")
    with services.mailpit() as (smtp_url, http_url):
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", urlsplit(smtp_url).port
        assert attempt().state == "sent"
        (mail,) = httpx.get(f"{http_url}/api/v1/messages", trust_env=False).json()["messages"]
    assert mail["Subject"].startswith("shop: p50 latency in steady rose 30")
