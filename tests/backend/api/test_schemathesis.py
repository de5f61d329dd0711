"""Requests generated from the API's own description, valid and not, cause no server error."""

from functools import cache

import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given
from hypothesis import settings as examples
from hypothesis import strategies as st

from support.api_examples import populate
from support.team import Api
from tailwatch.adapters import outbound
from tailwatch.adapters.git import repository
from tailwatch.apps.accounts.models import User
from tailwatch.site.api import api

PATHS = api.get_openapi_schema()["paths"]
EXAMPLES = 20


def refuse(host, *_):
    raise outbound.SendError(f"cannot resolve {host}")


@pytest.fixture
def world(db, tmp_path, settings, monkeypatch):
    # Generated addresses must lead nowhere.
    monkeypatch.setattr(repository, "PROTOCOLS", "file")
    monkeypatch.setattr(outbound, "permitted_addresses", refuse)
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    # As Django's own test client does, to stay within the test's transaction.
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    with populate(tmp_path, settings) as world:
        yield world
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@cache
def described_api():
    return schemathesis.openapi.from_wsgi("/api/v1/openapi.json", get_wsgi_application())


@pytest.mark.parametrize(("method", "path"), [(m, p) for p in PATHS for m in PATHS[p]])
def test_no_request_causes_a_server_error(world, method, path):
    operation, headers = described_api()[path][method], {"Host": "localhost"}
    headers["Authorization"] = f"Bearer {Api(User.objects.create_superuser('admin')).token}"
    known = {name: value for name, value in world.ids.items() if f"{{{name}}}" in path}
    modes = list(schemathesis.GenerationMode)
    cases = [operation.as_strategy(generation_mode=mode) for mode in modes]
    # Made-up paths would end nearly every request at a 404.
    cases += [operation.as_strategy(path_parameters=known)] * 2

    @given(st.one_of(cases))
    @examples(
        max_examples=EXAMPLES,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    def check(case):
        with transaction.atomic():
            case.call_and_validate(headers=headers, checks=[schemathesis.checks.not_a_server_error])
            transaction.set_rollback(True)

    check()
