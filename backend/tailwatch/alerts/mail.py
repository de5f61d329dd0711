"""Email, as text and as HTML."""

import smtplib

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.utils.html import format_html, format_html_join

from tailwatch.alerts.message import DeliveryError, Message


def send(address: str, message: Message) -> None:
    if not settings.EMAIL_HOST:
        raise DeliveryError("no mail server is set; set EMAIL_URL")
    text = "\n".join([message.headline, "", *message.details, "", message.url, ""])
    email = EmailMultiAlternatives(message.headline, text, to=[address])
    email.extra_headers["Auto-Submitted"] = "auto-generated"
    email.attach_alternative(_html(message), "text/html")
    try:
        email.send()
    except smtplib.SMTPRecipientsRefused as error:
        code, reason = next(iter(error.recipients.values()))
        cause = f"the mail server refused the address: {code} {reason.decode(errors='replace')}"
        raise DeliveryError(cause, permanent=code >= 500) from error
    except OSError as error:
        raise DeliveryError(f"cannot send mail: {error}") from error


def _html(message: Message) -> str:
    return format_html(
        '<h3>{}</h3>{}<p><a href="{}">{}</a></p>',
        message.headline,
        format_html_join("", "<p>{}</p>", ((line,) for line in message.details)),
        message.url,
        message.link_text,
    )
