"""Django's SMTP backend, held to a deadline."""

import smtplib
import socket
from typing import Any

from django.core.exceptions import ValidationError
from django.core.mail.backends.smtp import EmailBackend
from django.core.validators import validate_email

from tailwatch.adapters.deadline import Deadline, resolve_host

DEADLINE_SECONDS = 30


def check_email(address: str) -> str:
    try:
        validate_email(address)
    except ValidationError:
        raise ValueError(f"{address!r} is not an email address") from None
    return address


class _Plain(smtplib.SMTP):
    deadline: Deadline

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        failure = OSError(f"{host} has no address")
        for address in resolve_host(host, self.deadline.timeout(timeout)):
            try:
                connection = socket.create_connection(
                    (address, port), self.deadline.timeout(timeout)
                )
            except OSError as error:
                failure = error
            else:
                self.deadline.watch(connection)
                return connection
        raise failure


class _Tls(smtplib.SMTP_SSL, _Plain):
    """SMTP_SSL wraps the socket that the class after it makes."""


class Backend(EmailBackend):
    def __init__(self, deadline: Deadline) -> None:
        super().__init__()
        self._deadline = deadline

    @property
    def connection_class(self) -> Any:
        # smtplib connects in its constructor, so the deadline has to be on the class.
        return type("SMTP", (_Tls if self.use_ssl else _Plain,), {"deadline": self._deadline})

    def explain(self, error: OSError) -> str:
        late = f"no complete response within {self._deadline.seconds:g} s"
        return late if self._deadline.has_passed else str(error)
