import pytest

from support.installation import installation


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Each test has fleets and projects of its own on it."""
    with installation(tmp_path_factory.mktemp("server")) as running:
        yield running
