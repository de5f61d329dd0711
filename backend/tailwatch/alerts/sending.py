"""A delivery's step. It is marked sent only afterwards: a crash may repeat it, but not lose it."""

from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from tailwatch.alerts import mail, slack
from tailwatch.alerts.message import DeliveryError, Message, compose, compose_notice
from tailwatch.alerts.models import ChannelKind, Delivery, DeliveryState, Notice
from tailwatch.steps import Claim

FIRST_DELAY = timedelta(seconds=5)
MAX_DELAY = timedelta(hours=1)
# With those delays, about a day.
MAX_ATTEMPTS = 34

_SENDERS: dict[str, Callable[[str, Message], None]] = {
    ChannelKind.SLACK: slack.send,
    ChannelKind.EMAIL: mail.send,
}


def send_delivery(claim: Claim[Delivery]) -> None:
    delivery, channel = claim.row, claim.row.channel
    _send(claim, channel.kind, channel.address, compose(delivery.finding, delivery.event))


def send_notice(claim: Claim[Notice]) -> None:
    notice = claim.row
    _send(claim, notice.kind, notice.address, compose_notice(notice.lease))


def _send(
    claim: Claim[Delivery] | Claim[Notice], kind: str, address: str, message: Message
) -> None:
    delivery = claim.row
    if delivery.state != DeliveryState.PENDING:
        return
    claim.store(attempts=delivery.attempts + 1)
    try:
        _SENDERS[kind](address, message)
    except DeliveryError as error:
        with claim.writing():
            delivery.store(error=str(error))
            if error.permanent or delivery.attempts >= MAX_ATTEMPTS:
                delivery.store(state=DeliveryState.FAILED)
            else:
                backoff = FIRST_DELAY * 2 ** (delivery.attempts - 1)
                delivery.wake(min(error.retry_after or backoff, MAX_DELAY))
    else:
        claim.store(state=DeliveryState.SENT, sent_at=timezone.now(), error="")
