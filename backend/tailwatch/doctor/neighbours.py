"""Checks of the servers that the settings name. Work goes on without them, so these only warn."""

import ssl

import httpx
from django.conf import settings
from django.core.mail import get_connection

from tailwatch.doctor.notes import Note, Notes, Status, cause, ok, problem, warning

TIMEOUT_SECONDS = 10


def _get(url: str) -> httpx.Response:
    return httpx.get(
        url, timeout=TIMEOUT_SECONDS, trust_env=False, verify=ssl.create_default_context()
    )


def check_web() -> Notes:
    remedy = (
        "Start the web server and its proxy, or correct TAILWATCH_BASE_URL. "
        "If only this machine cannot reach that address, all is well."
    )
    try:
        reply = _get(f"{settings.BASE_URL}/healthz")
        down = reply.json()["down"]
    except httpx.HTTPError as error:
        yield warning(f"No answer from {settings.BASE_URL}: {cause(error)}", remedy)
    except (ValueError, LookupError, TypeError):
        yield warning(f"{settings.BASE_URL} answers {reply.status_code}, not as Tailwatch.", remedy)
    else:
        if down:
            yield problem(
                f"The web server cannot use: {', '.join(down)}.",
                "If those are well from here, correct its settings and restart it.",
            )
        yield ok(f"{settings.BASE_URL} answers.")


def check_mail() -> Notes:
    if not settings.EMAIL_HOST:
        yield Note(Status.SKIPPED, "EMAIL_URL is not set.")
        return
    server = f"{settings.EMAIL_HOST}:{settings.EMAIL_PORT}"
    try:
        with get_connection("django.core.mail.backends.smtp.EmailBackend"):
            yield ok(f"{server} accepts a connection. Nothing was sent.")
    except OSError as error:
        yield warning(f"Cannot use {server}: {cause(error)}", "Start it, or correct EMAIL_URL.")


def check_prometheus() -> Notes:
    if not settings.PROMETHEUS_URL:
        yield Note(Status.SKIPPED, "PROMETHEUS_URL is not set.")
        return
    remedy = "Start Prometheus, or correct PROMETHEUS_URL."
    try:
        reply = _get(f"{settings.PROMETHEUS_URL}/api/v1/targets?state=active")
        targets = reply.json()["data"]["activeTargets"]
    except httpx.HTTPError as error:
        yield warning(f"No answer: {cause(error)}", remedy)
        return
    except (ValueError, LookupError, TypeError):
        yield warning(f"It answers {reply.status_code}, not as Prometheus.", remedy)
        return
    ours = [each for each in targets if each["labels"].get("job") == "tailwatch"]
    if not ours:
        yield warning(
            "Prometheus has no target in the job `tailwatch`.",
            "Add the job from dashboards/prometheus/prometheus.yml.",
        )
    for target in ours:
        if target["health"] == "down":
            yield warning(
                f"It cannot scrape {target['labels']['instance']}: {cause(target['lastError'])}",
                "Give it the web server's address, and the same TAILWATCH_METRICS_TOKEN.",
            )
    yield ok(f"Web servers scraped: {sum(each['health'] == 'up' for each in ours)}.")
