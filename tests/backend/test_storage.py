import pytest
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from support.rows import make_project
from tailwatch.adapters.storage import artifact_store
from tailwatch.apps.projects.models import Project


@pytest.mark.django_db
def test_a_secret_needs_its_key_and_survives_a_new_one_beside_it(settings):
    make_project(repository="https://user:s3cret@git.example/shop")
    with connection.cursor() as cursor:
        cursor.execute("SELECT repository FROM projects_project")
        assert "s3cret" not in cursor.fetchone()[0]
    old, settings.ENCRYPTION_KEY = settings.ENCRYPTION_KEY, Fernet.generate_key().decode()
    with pytest.raises(ImproperlyConfigured, match="TAILWATCH_ENCRYPTION_KEY"):
        Project.objects.get()
    settings.ENCRYPTION_KEY += f",{old}"
    assert "s3cret" in Project.objects.get().repository


def test_artifacts_are_listed_in_order_and_stay_inside_the_store(settings, tmp_path):
    settings.ARTIFACTS = tmp_path
    for key in ("log/2", "log/1", "log/1"):
        artifact_store.put(key, key.encode())
    assert [artifact_store.get(key) for key in artifact_store.keys_under("log")] == [
        b"log/1",
        b"log/2",
    ]
    with pytest.raises(ValueError, match="not an artifact key"):
        artifact_store.put("../outside", b"")
