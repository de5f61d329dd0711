import pytest

from support.slack import slack


@pytest.fixture
def webhook(settings):
    settings.ALLOWED_NETWORKS = ["127.0.0.0/8"]
    with slack(gap_seconds=0) as server:
        yield server
