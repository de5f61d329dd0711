import pytest

from support.s3 import fake_s3


@pytest.fixture
def s3(monkeypatch, settings):
    with fake_s3(monkeypatch) as s3:
        s3.use_in(settings)
        yield s3
