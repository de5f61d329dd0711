"""Mail through a real SMTP server, whose answers a test can choose."""

import email
import email.policy
import ssl

import pytest
from aiosmtpd.controller import Controller

from support.benches import this_machine
from support.rows import commit_at, make_finding, make_project
from support.team import step
from tailwatch.apps.alerts.models import Delivery
from tailwatch.apps.findings.models import Finding
from tailwatch.apps.triage.lifecycle import close_finding
from tailwatch_cli.embedded import loopback
from tailwatch_workers.deliveries import send_delivery
from tailwatch_workers.measuring.builds.certificates import certificate_on


class Mailbox:
    def __init__(self):
        self.mails, self.recipients, self.answers = [], [], {}

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.answers.get("RCPT", "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.recipients += envelope.rcpt_tos
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answers.get("DATA", "250 OK")


@pytest.fixture
def mailbox(db, settings):
    server = Controller(Mailbox(), "127.0.0.1", loopback.free_port(), ready_timeout=60)
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    server.start()
    yield server.handler
    server.stop()


@pytest.fixture
def finding(db):
    project = make_project()
    project.channels.create(kind="email", address="team@example.com")
    commit_at(project, 1, "<script>x</script>\r\nBcc: spy@example.com")
    return make_finding(project)


def send(event="opened"):
    step(delivery := Delivery.objects.get(event=event), send_delivery)
    return delivery


def test_a_mail_has_text_and_html_and_its_fix_joins_the_thread(mailbox, finding):
    close_finding(finding, commit_at(finding.project, 2))
    send(), send("fixed")
    opened, fixed = mailbox.mails
    assert opened["Subject"].startswith("shop: p50 latency in steady rose 30")
    text, html = (opened.get_body([kind]).get_content() for kind in ("plain", "html"))
    assert "<script>x</script> Bcc: spy@example.com" in text and finding.url in text
    assert "&lt;script&gt;" in html and f'href="{finding.url}"' in html
    assert fixed["In-Reply-To"] == opened["Message-ID"] != fixed["Message-ID"]


def test_a_branchs_name_stays_text_in_the_subject(mailbox, finding):
    Finding.objects.update(branch="=?utf-8?q?hidden?=\nBcc: spy@example.com é")
    send()
    assert mailbox.recipients == ["team@example.com"]
    assert "?utf-8?q?hidden?= Bcc: spy@example.com é" in mailbox.mails[0]["Subject"]


@pytest.mark.parametrize("stage", ["RCPT", "DATA"])
@pytest.mark.parametrize(("answer", "state"), [("451 Later", "pending"), ("550 Never", "failed")])
def test_the_servers_answer_decides_whether_to_try_again(mailbox, finding, stage, answer, state):
    mailbox.answers[stage] = answer
    delivery = send()
    assert (delivery.state, delivery.error.endswith(answer)) == (state, True)


def test_mail_waits_for_a_server_to_be_set(mailbox, finding, settings):
    settings.EMAIL_HOST = ""
    assert send().error == "no mail server is set; set EMAIL_URL"
    settings.EMAIL_HOST = "127.0.0.1"
    assert send().state == "sent"


@pytest.mark.parametrize(
    ("setting", "option"), [("EMAIL_USE_SSL", "ssl_context"), ("EMAIL_USE_TLS", "tls_context")]
)
def test_mail_goes_over_tls_only_to_a_trusted_server(
    finding, settings, monkeypatch, tmp_path, setting, option
):
    with this_machine(tmp_path) as issuer:
        files = certificate_on(issuer.target, issuer)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(files["TLS_CERT"], files["TLS_KEY"])
        port = loopback.free_port()
        server = Controller(Mailbox(), "127.0.0.1", port, ready_timeout=60, **{option: context})
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", port
        setattr(settings, setting, True)
        server.start()
        try:
            assert "CERTIFICATE_VERIFY_FAILED" in send().error
            monkeypatch.setenv("SSL_CERT_FILE", files["TLS_CA"])
            assert (send().state, len(server.handler.mails)) == ("sent", 1)
        finally:
            server.stop()
