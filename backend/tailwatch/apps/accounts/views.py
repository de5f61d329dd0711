from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET

from tailwatch.apps.accounts.tokens import redeem_login_link


@require_GET
def follow_login_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := redeem_login_link(secret):
        login(request, user)
    return redirect("/" if request.user.is_authenticated else "/login?link=expired")
