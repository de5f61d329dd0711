import base64
import time
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.http import http_date
from standardwebhooks import Webhook, WebhookVerificationError

from support.rows import commit_at, make_finding, make_project
from support.team import member, step
from tailwatch.adapters import channels
from tailwatch.adapters.channels import slack
from tailwatch.apps.alerts.models import Delivery
from tailwatch.apps.findings.models import Finding
from tailwatch.apps.triage.lifecycle import close_finding
from tailwatch_workers import deliveries
from tailwatch_workers.deliveries import send_delivery

pytestmark = pytest.mark.django_db

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


def alert(kind, address, subject="A change", **fields):
    project = make_project()
    project.channels.create(kind=kind, address=address, **fields)
    commit_at(project, 1, subject)
    make_finding(project)
    return attempt()


def attempt(event="opened"):
    step(delivery := Delivery.objects.get(event=event), send_delivery)
    return delivery


def minutes_until(delivery):
    return (delivery.due_at - timezone.now()) / timedelta(minutes=1)


def test_the_first_line_says_what_how_much_and_where_and_the_rest_follows(webhook):
    alert("slack", webhook.url, subject="Ping <!channel> & *bold*")
    header, body, links = (block["text"] for block in webhook.messages[0]["blocks"])
    assert header["text"].startswith("shop: p50 latency in steady rose 30")
    assert header["text"].endswith("% at commit 0000000001")
    figures, commit = body["text"].splitlines()[:2]
    assert "% to +30" in figures and "µs → 200 µs" in figures
    assert commit == "0000000001 “Ping &lt;!channel&gt; &amp; *bold*” by Test Author"
    assert body["type"] == "plain_text"
    assert Finding.objects.get().url in links["text"]


@pytest.mark.parametrize("wait", [lambda: "7200", lambda: http_date(time.time() + 7200)])
def test_a_rate_limit_is_waited_out_and_the_message_sent_once(webhook, wait):
    webhook.script.append((429, "rate_limited", {"Retry-After": wait()}))
    delivery = alert("slack", webhook.url)
    assert (delivery.state, 110 < minutes_until(delivery) <= 120) == ("pending", True)
    assert attempt().state == attempt().state == "sent"
    assert len(webhook.messages) == 1


def test_delays_grow_until_it_gives_up_and_a_maintainer_can_send_it_again(webhook):
    webhook.script += [(503, "", {})] * deliveries.MAX_ATTEMPTS
    delays = [minutes_until(alert("slack", webhook.url))]
    while (delivery := attempt()).state == "pending":
        delays.append(minutes_until(delivery))
    assert delays[0] < 0.1 and 1 < delays[5] < delays[7] < delays[9]
    assert 22 < sum(delays) / 60 < 26
    assert (delivery.state, delivery.error) == ("failed", "Slack answered 503")
    member(delivery.finding.project, "maintainer")("POST", f"/deliveries/{delivery.id}/retry")
    assert attempt().state == "sent"


def test_a_permanent_error_is_shown_and_not_retried(webhook):
    webhook.script.append((410, "channel_is_archived", {}))
    delivery = alert("slack", webhook.url)
    assert (delivery.state, delivery.due_at) == ("failed", None)
    assert delivery.error == "Slack answered 410: channel_is_archived"


def test_a_crash_while_sending_loses_nothing(webhook, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(slack, "payload", lambda *_: 1 / 0)
        alert("slack", webhook.url)
    assert Delivery.objects.get().due_at
    assert (attempt().state, len(webhook.messages)) == ("sent", 1)


def test_word_of_a_fix_waits_for_that_of_its_finding(webhook):
    webhook.script.append((500, "", {}))
    finding = alert("slack", webhook.url).finding
    close_finding(finding, commit_at(finding.project, 2))
    assert attempt("fixed").state == "pending"
    assert attempt().state == attempt("fixed").state == "sent"
    assert ["is fixed" in each["text"] for each in webhook.messages] == [False, True]


def test_a_title_that_grows_when_escaped_still_fits(webhook):
    assert alert("slack", webhook.url, subject="<&>" * 1000).state == "sent"


def test_loopback_is_refused_unless_allowed(webhook, settings):
    settings.ALLOWED_NETWORKS = []
    delivery = alert("slack", webhook.url)
    assert (delivery.state, webhook.requests) == ("failed", [])
    assert "webhook-secret" not in delivery.error


def test_a_redirect_is_not_followed(webhook):
    webhook.script.append((307, "", {"Location": webhook.url}))
    assert (alert("slack", webhook.url).state, len(webhook.requests)) == ("failed", 1)


def test_a_webhook_passes_the_standards_own_library_and_keeps_its_id(webhook):
    webhook.script.append((500, "No such page: /webhook-secret", {}))
    assert alert("webhook", webhook.url, secret=SECRET).error == "The receiver answered 500"
    assert attempt().state == "sent"
    (_, first_headers), (body, headers) = webhook.requests
    event = Webhook(SECRET).verify(body, headers)
    assert (event["type"], event["data"]["project"]) == ("finding.opened", "shop")
    assert event["data"]["finding"]["culprit"]["metrics"][0]["change"] == pytest.approx(3, 0.01)
    assert first_headers["webhook-id"] == headers["webhook-id"]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body + b" ", headers)


NEW_KIND = """
import json

from tailwatch.adapters import outbound
from tailwatch.adapters.channels.base import ChannelKind


def send(destination, message):
    body = json.dumps({"text": f"Chat: {message.headline}"}).encode()
    outbound.request("POST", destination.address, body)


KIND = ChannelKind("chat", "Chat", send)
"""


def test_a_new_kind_of_channel_is_one_file_and_hides_its_address(webhook, tmp_path, monkeypatch):
    (tmp_path / "chat.py").write_text(NEW_KIND)
    monkeypatch.setattr(channels, "__path__", [*channels.__path__, str(tmp_path)])
    monkeypatch.setitem(channels.CHANNEL_KINDS, "chat", channels.discover()["chat"])
    delivery = alert("chat", webhook.url)
    assert delivery.state == "sent"
    assert webhook.messages[0]["text"].startswith("Chat: shop: p50 latency")
    api = member(delivery.channel.project, "administrator")
    added = api("POST", "/projects/shop/channels", kind="chat", address="https://chat.example/key")
    assert added["label"] == "chat.example"
