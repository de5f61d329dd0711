"""A delivery's step. It is marked sent only afterwards: a crash may repeat it, but not lose it."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from django.utils import timezone

from tailwatch.adapters.outbound import SendError
from tailwatch.apps.alerts import mail, slack, webhook
from tailwatch.apps.alerts.channel_health import note_attempt
from tailwatch.apps.alerts.message import Message, compose, compose_notice
from tailwatch.apps.alerts.models import ChannelKind, Delivery, DeliveryEvent, DeliveryState, Notice
from tailwatch.apps.common.steps import Claim, backoff, despite_restart

# With growing delays, about a day.
MAX_ATTEMPTS = 34
WAIT_FOR_EARLIER = timedelta(seconds=10)


def send_delivery(claim: Claim[Delivery]) -> None:
    delivery, channel = claim.row, claim.row.channel
    if delivery.state != DeliveryState.PENDING:
        return
    if channel.removed:
        claim.store(state=DeliveryState.FAILED, error="the channel was removed")
    elif _has_to_wait(delivery):
        delivery.wake(WAIT_FOR_EARLIER)
    else:
        send = _sender(channel.kind, delivery.recipient or channel.address, channel.secret)
        # Somebody is waiting for a test's answer.
        most = 1 if delivery.event == DeliveryEvent.TEST else MAX_ATTEMPTS
        _attempt(claim, partial(send, compose(delivery)), most)


def send_notice(claim: Claim[Notice]) -> None:
    notice = claim.row
    if notice.state == DeliveryState.PENDING:
        send = _sender(notice.kind, notice.address)
        _attempt(claim, partial(send, compose_notice(notice)), MAX_ATTEMPTS)


def _has_to_wait(delivery: Delivery) -> bool:
    """Word of a fix must not overtake that of its finding."""
    earlier = delivery.channel.deliveries.filter(finding=delivery.finding, id__lt=delivery.id)
    is_test = delivery.event == DeliveryEvent.TEST
    return not is_test and earlier.filter(state=DeliveryState.PENDING).exists()


def _sender(kind: str, address: str, secret: str = "") -> Callable[[Message], None]:
    if kind == ChannelKind.WEBHOOK:
        return partial(webhook.send, address, secret=secret)
    return partial(slack.send if kind == ChannelKind.SLACK else mail.send, address)


def _attempt(claim: Claim[Delivery] | Claim[Notice], send: Callable[[], None], most: int) -> None:
    row = claim.row
    claim.store(attempts=row.attempts + 1)
    try:
        send()
    except SendError as error:
        with claim.writing():
            row.store(error=str(error))
            if error.permanent or row.attempts >= most:
                row.store(state=DeliveryState.FAILED)
            else:
                row.wake(max(error.retry_after or timedelta(), backoff(row.attempts)))
            note_attempt(row)
    else:
        # Forgetting this would send it a second time.
        despite_restart(partial(_mark_sent, claim))


def _mark_sent(claim: Claim[Delivery] | Claim[Notice]) -> None:
    with claim.writing():
        claim.row.store(state=DeliveryState.SENT, sent_at=timezone.now(), error="")
        note_attempt(claim.row)
