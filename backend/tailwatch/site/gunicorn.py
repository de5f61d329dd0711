"""Gunicorn in production: `gunicorn --config python:tailwatch.site.gunicorn`."""

from django.conf import settings as _settings

from tailwatch.adapters.startup import start_django as _start_django

# Before any worker is forked, so that a bad setting is told once and ends the server.
_start_django()

wsgi_app = "tailwatch.site.wsgi:application"
preload_app = True
worker_class = "gthread"
workers = 2
threads = 8
graceful_timeout = 8
control_socket_disable = True
logconfig_dict = _settings.LOGGING | {
    "loggers": _settings.LOGGING["loggers"]
    | {
        "gunicorn.error": {"level": "INFO", "handlers": [], "propagate": True},
        "gunicorn.access": {"level": "WARNING", "handlers": [], "propagate": False},
    }
}
