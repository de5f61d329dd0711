"""Each secret here holds `s3cret`, which must show nowhere."""

import pytest
from django.db import connection

from support.api_examples import SIGNING_SECRET, populate
from support.forges import HOOK_SECRET
from support.team import Api, step
from tailwatch.adapters import outbound
from tailwatch.apps.accounts.models import User
from tailwatch.apps.alerts.models import Delivery
from tailwatch.site.api import api
from tailwatch_workers.deliveries import send_delivery


def dump():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            yield str(cursor.fetchall())


@pytest.mark.django_db
def test_no_secret_is_in_a_row_a_response_or_a_log(tmp_path, settings, caplog, monkeypatch):
    caplog.set_level("INFO")
    admin = Api(User.objects.create_superuser("admin", password="password-s3cret"))
    with populate(tmp_path, settings) as world:
        address = "https://bot:url-s3cret@git.example/shop"
        world.project.store(repository=address, token="git-s3cret", deploy_key="key-s3cret")
        monkeypatch.setattr(outbound, "permitted_addresses", lambda *_: [])
        Delivery.objects.update(state="pending")
        step(Delivery.objects.get(), send_delivery)
        pages = [path for path, each in api.get_openapi_schema()["paths"].items() if "get" in each]
        shown = [
            admin("GET", page.format(**world.ids)[len("/api/v1") :] + "?scenario=a&metric=p50")
            for page in pages
        ]
        for method, path, body in [
            ("PATCH", "", {"token": "a s3cret"}),
            ("PUT", "/secrets/A", {"value": "s3cret\0", "scopes": ["load"]}),
            ("PATCH", "", {"allowed_urls": [{"url": "http://a:s3cret@b", "max_rps": 1}]}),
            ("PATCH", "", {"deploy_key": "s3cret"}),
            ("PUT", "/forge", {"kind": "github", "token": "s3cret", "hook_secret": "s3cret"}),
            ("POST", "/channels", {"kind": "webhook", "address": "http://a:s3cret/"}),
        ]:
            shown.append(admin(method, f"/projects/shop{path}", 422, **body))
    everything = f"{shown} {list(dump())} {caplog.text}"
    assert "cannot connect to hooks.example" in everything
    for secret in ("s3cret", HOOK_SECRET, SIGNING_SECRET[6:], admin.token[3:]):
        assert secret not in everything
