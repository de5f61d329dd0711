"""Every route. What no other route takes is a page of the dashboard."""

from django.urls import include, path, re_path

from tailwatch.api.webhooks import receive_hook
from tailwatch.apps.accounts.views import follow_login_link
from tailwatch.site.api import api
from tailwatch.site.health import healthz
from tailwatch.site.pages import dashboard
from tailwatch.site.prometheus import metrics

urlpatterns = [
    path("api/v1/", api.urls),
    path("healthz", healthz),
    path("metrics", metrics),
    path("hooks/<str:name>", receive_hook),
    path("accounts/", include("allauth.socialaccount.providers.openid_connect.urls")),
    path("login/link/<str:secret>", follow_login_link),
    re_path(r"^(?!api/|assets/)", dashboard),
]
