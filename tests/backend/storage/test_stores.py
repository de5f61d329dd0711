"""A folder and a bucket behave alike."""

import hashlib
import random
import time

import pytest

from support.s3 import PREFIX, SECRET
from tailwatch.adapters.storage import artifact_store
from tailwatch.adapters.storage.base import StoreError, StoreFullError, check_location
from tailwatch_cli.embedded import loopback


@pytest.fixture(params=["folder", "s3"])
def store(request, settings, tmp_path):
    settings.ARTIFACTS = tmp_path
    if request.param == "s3":
        request.getfixturevalue("s3")
    return artifact_store.open_store()


def test_what_is_put_is_listed_read_and_removed(store):
    for key in ("runs/1/b", "runs/1/a", "runs/10/c", "runs/1/deep/é +%d"):
        store.put(key, [b"of ", key.encode()])
    assert store.keys_under("runs/1") == ["runs/1/a", "runs/1/b", "runs/1/deep/é +%d"]
    assert artifact_store.get("runs/1/deep/é +%d") == "of runs/1/deep/é +%d".encode()
    assert store.entry("runs/1/a").size == len("of runs/1/a")
    assert store.age_seconds("runs/1/a") is not None

    with store.open("runs/1/a") as opened:
        store.remove("runs/1/a")
        store.remove("runs/1/a")
        assert opened.read() == b"of runs/1/a"
    assert (store.open("runs/1/a"), store.entry("runs/1/a")) == (None, None)
    assert len(list(store.entries())) == 3
    with pytest.raises(ValueError, match="not an artifact key"):
        store.put("runs/../../outside", [b""])


def test_a_write_that_breaks_off_leaves_the_old_content(store):
    def broken():
        yield b"half of the n"
        raise ConnectionResetError

    store.put("log", [b"old"])
    with pytest.raises(ConnectionResetError):
        store.put("log", broken())
    assert [(each.key, artifact_store.get(each.key)) for each in store.entries()] == [
        ("log", b"old")
    ]


def test_a_file_of_several_parts_is_kept_under_its_digest(store):
    content = random.Random(1).randbytes(17 * 2**20)
    digest, size = artifact_store.open_store("projects", "1").put_by_digest(
        [content[:9], content[9:]]
    )
    assert (digest, size) == (f"sha256:{hashlib.sha256(content).hexdigest()}", len(content))
    with store.open(f"projects/1/{digest}") as file:
        assert file.seek(0, 2) == size
        file.seek(0)
        assert hashlib.sha256(file.read()).hexdigest() in digest


def test_the_probe_leaves_nothing(store):
    artifact_store.require_usable()
    assert list(store.entries()) == []


def test_an_upload_in_parts_that_was_abandoned_is_cleared_away(s3):
    s3.client.create_multipart_upload(Bucket=s3.bucket, Key=f"{PREFIX}/v1/big")
    s3.client.create_multipart_upload(Bucket=s3.bucket, Key="somebody/elses")
    artifact_store.open_store().remove_unfinished(begun_before=0)
    assert len(s3.client.list_multipart_uploads(Bucket=s3.bucket)["Uploads"]) == 2
    artifact_store.open_store().remove_unfinished(begun_before=time.time() + 3600)
    (left,) = s3.client.list_multipart_uploads(Bucket=s3.bucket)["Uploads"]
    assert left["Key"] == "somebody/elses"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"key_id": "another"}, "refused: S3 answered InvalidAccessKeyId"),
        ({"key_id": "", "secret": ""}, "no credentials. Set TAILWATCH_S3_ACCESS_KEY_ID"),
        ({"secret": ""}, "Set both"),
        ({"endpoint": "no scheme"}, "TAILWATCH_S3_ENDPOINT"),
    ],
)
def test_wrong_settings_are_named(s3, settings, change, said):
    settings.S3 = settings.S3 | change
    with pytest.raises(StoreError, match=said) as refused:
        artifact_store.require_usable()
    assert SECRET not in str(refused.value)


def test_a_server_that_is_down_is_told_from_one_that_is_full(s3, settings, monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    s3.refusal = 507, "XMinioStorageFull"
    with pytest.raises(StoreFullError, match="is full"):
        artifact_store.put("log", b"a line")
    settings.S3 = settings.S3 | {"endpoint": loopback.url(loopback.free_port())}
    with pytest.raises(StoreError, match="out of reach"):
        artifact_store.put("log", b"a line")


@pytest.mark.parametrize("address", ["gs://bucket", "s3://", "s3://bucket/../x", "s3://a:b@bucket"])
def test_an_address_of_another_form_is_not_taken_for_a_folder(address):
    with pytest.raises(ValueError, match="must be a folder or s3://BUCKET/PREFIX"):
        check_location(address)
