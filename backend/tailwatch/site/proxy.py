"""The web server speaks no TLS itself. Under an https address, a proxy in front of it does."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from tailwatch.site.pages import View


def scheme_behind_proxy(get_response: View) -> View:
    """Only a request that the proxy says came by plain HTTP is redirected.

    Django's own way would also redirect Prometheus, health checks, and, without end, everything
    from a proxy that says nothing.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if settings.SECURE_SSL_REDIRECT:
            first = request.headers.get("X-Forwarded-Proto", "").partition(",")[0].strip()
            request.META["wsgi.url_scheme"] = "http" if first == "http" else "https"
        return get_response(request)

    return middleware
