"""Django's settings, all from the environment. docs/server.md has the table."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import dj_database_url

from tailwatch import resources

_env = os.environ.get

HOME = resources.home()
BASE_URL = _env("TAILWATCH_BASE_URL", "http://127.0.0.1:8000").rstrip("/")
REDIS_URL = _env("REDIS_URL", "")
ENCRYPTION_KEY = _env("TAILWATCH_ENCRYPTION_KEY", "")
METRICS_TOKEN = _env("TAILWATCH_METRICS_TOKEN", "")
ALLOWED_NETWORKS = _env("TAILWATCH_ALLOWED_NETWORKS", "").replace(",", " ").split()
ARTIFACTS = Path(_env("TAILWATCH_ARTIFACTS") or HOME / "artifacts")
TERRAFORM = _env("TAILWATCH_TERRAFORM", "terraform")
OPENTOFU = _env("TAILWATCH_OPENTOFU", "tofu")
STALE_SECONDS = max(1, float(_env("TAILWATCH_STALE_SECONDS", "30")))
POLL_SECONDS = float(_env("TAILWATCH_POLL_SECONDS", "15"))

SECRET_KEY = _env("TAILWATCH_SECRET_KEY", "")
_base = urlsplit(BASE_URL)
ALLOWED_HOSTS = [_base.hostname or "", "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [f"{_base.scheme}://{_base.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _base.scheme == "https"
# Cookies ignore the port, and a developer's loopback serves other Django sites.
SESSION_COOKIE_NAME = "tailwatch_session"
CSRF_COOKIE_NAME = "tailwatch_csrf"
DATA_UPLOAD_MAX_MEMORY_SIZE = 2**20

_APPS = [
    *("accounts", "projects", "triggers", "forges", "fleets"),
    *("runs", "series", "findings", "alerts", "prebuilt", "imports"),
    "profiles",
]
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    *(f"tailwatch.{app}" for app in _APPS),
]
MIGRATION_MODULES = {app: f"tailwatch_migrations.{app}" for app in _APPS}
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "tailwatch.site.pages.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "tailwatch.site.urls"
AUTH_USER_MODEL = "accounts.User"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
NINJA_PAGINATION_CLASS = "tailwatch.site.paging.Paging"

# It holds the counts of wrong passwords, which every web process must see.
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}
}
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "UserAttributeSimilarity")
]
LOGIN_REDIRECT_URL = "/"
ALLAUTH_TRUSTED_PROXY_COUNT = int(_env("TAILWATCH_TRUSTED_PROXIES") or 0)
ACCOUNT_ADAPTER = "tailwatch.accounts.sso.AccountAdapter"
ACCOUNT_DEFAULT_HTTP_PROTOCOL = _base.scheme
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_RATE_LIMITS = {"login_failed": "20/5m/ip,5/5m/key"}
SOCIALACCOUNT_ADAPTER = "tailwatch.accounts.sso.ProviderAdapter"
# The content security policy lets no form lead to the provider.
SOCIALACCOUNT_LOGIN_ON_GET = True
OIDC_DOMAINS = _env("TAILWATCH_OIDC_DOMAINS", "").lower().replace(",", " ").split()
OIDC_APP = {
    "provider_id": "sso",
    "name": _env("TAILWATCH_OIDC_NAME") or "single sign-on",
    "client_id": _env("TAILWATCH_OIDC_CLIENT_ID", ""),
    "secret": _env("TAILWATCH_OIDC_CLIENT_SECRET", ""),
    "settings": {
        "server_url": _env("TAILWATCH_OIDC_URL", "").rstrip("/"),
        "oauth_pkce_enabled": True,
    },
}
SOCIALACCOUNT_PROVIDERS = {
    "openid_connect": {"APPS": [OIDC_APP] if _env("TAILWATCH_OIDC_URL") else []}
}

FRONTEND = resources.frontend_dir()
WHITENOISE_ROOT = FRONTEND if FRONTEND.is_dir() else None
WHITENOISE_IMMUTABLE_FILE_TEST = r"^/assets/"

_database_url = _env("DATABASE_URL")
DATABASES = {
    "default": dj_database_url.parse(_database_url, conn_max_age=60, conn_health_checks=True)
    if _database_url
    else {}
}

_mail = urlsplit(_env("EMAIL_URL", ""))
EMAIL_HOST = _mail.hostname or ""
EMAIL_USE_TLS = _mail.scheme == "smtp+tls"
EMAIL_USE_SSL = _mail.scheme == "smtps"
EMAIL_PORT = _mail.port or (465 if EMAIL_USE_SSL else 587 if EMAIL_USE_TLS else 25)
EMAIL_HOST_USER = unquote(_mail.username or "")
EMAIL_HOST_PASSWORD = unquote(_mail.password or "")
EMAIL_TIMEOUT = 15
DEFAULT_FROM_EMAIL = _env("TAILWATCH_EMAIL_FROM", "Tailwatch <tailwatch@localhost>")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # httpx logs each address that it calls, and a Slack webhook's is a secret.
    "loggers": {"httpx": {"level": "WARNING"}, "tailwatch_workers": {"level": "INFO"}},
}
