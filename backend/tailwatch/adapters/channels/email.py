"""Email, as text and as HTML."""

import smtplib
from urllib.parse import urlsplit
from uuid import UUID

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.utils.html import format_html, format_html_join

from tailwatch.adapters import smtp
from tailwatch.adapters.channels.base import ChannelKind, Destination, Message
from tailwatch.adapters.deadline import Deadline
from tailwatch.adapters.outbound import SendError


def send(destination: Destination, message: Message) -> None:
    if not settings.EMAIL_HOST:
        raise SendError("no mail server is set; set EMAIL_URL")
    links = [f"{label}: {url}" for label, url in message.links.items()]
    text = "\n".join([message.headline, "", *message.details, "", *links, ""])
    headers = {"Auto-Submitted": "auto-generated", "Message-ID": _message_id(message.key)}
    if message.follows:
        headers |= dict.fromkeys(("In-Reply-To", "References"), _message_id(message.follows))
    # A mail program would decode "=?" and what follows into other text.
    subject = message.headline.replace("=?", "= ?")
    email = EmailMultiAlternatives(subject, text, to=[destination.address], headers=headers)
    email.attach_alternative(_html(message), "text/html")
    deadline = Deadline(smtp.DEADLINE_SECONDS)
    backend = smtp.Backend(deadline)
    try:
        with deadline:
            backend.send_messages([email])
    except smtplib.SMTPRecipientsRefused as error:
        raise _refusal("the address", *next(iter(error.recipients.values()))) from error
    except smtplib.SMTPDataError as error:
        raise _refusal("the message", error.smtp_code, error.smtp_error) from error
    except OSError as error:
        # This is retried, because an operator can fix a refused login or an expired certificate.
        raise SendError(f"cannot send mail: {backend.explain(error)}") from error
    except ValueError as error:
        raise SendError(f"cannot write this mail: {error}", permanent=True) from error


def _refusal(what: str, code: int, reason: bytes | str) -> SendError:
    text = reason.decode(errors="replace") if isinstance(reason, bytes) else reason
    return SendError(f"the mail server refused {what}: {code} {text}", permanent=code >= 500)


def _message_id(key: UUID) -> str:
    return f"<{key.hex}@{urlsplit(settings.BASE_URL).hostname}>"


def _html(message: Message) -> str:
    return format_html(
        "<h3>{}</h3>\n{}\n{}",
        message.headline,
        format_html_join("\n", "<p>{}</p>", ((line,) for line in message.details)),
        format_html_join("\n", '<p><a href="{1}">{0}</a></p>', message.links.items()),
    )


KIND = ChannelKind(
    "email",
    "Email",
    send,
    address_label="Email address",
    address_type="email",
    clean_address=smtp.check_email,
    visible_part=str,
    uses_smtp=True,
)
