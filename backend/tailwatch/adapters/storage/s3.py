"""Files under keys, in a bucket of S3 or of a server that speaks its protocol."""

import hashlib
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import IO, Any, Self

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, NoCredentialsError
from botocore.exceptions import ConnectionError as NotConnectedError

from tailwatch.adapters.storage.base import (
    BUCKET_ADDRESS,
    CHUNK_BYTES,
    Entry,
    Store,
    StoreError,
    StoreFullError,
    check_key,
)
from tailwatch.core import full_disk

# A larger file passes through the temporary folder.
_IN_MEMORY_BYTES = 8 * 2**20
# More threads would take CPU from a measurement on the same machine.
_TRANSFER = TransferConfig(use_threads=False, multipart_chunksize=16 * 2**20)
_NO_SUCH_KEY = ("NoSuchKey", "404")
_FULL = ("QuotaExceeded", "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded")


@dataclass(frozen=True)
class S3Access:
    """boto3 finds the values that are left empty in its usual places."""

    endpoint: str = ""
    region: str = ""
    key_id: str = ""
    secret: str = field(default="", repr=False)


@dataclass(frozen=True)
class S3Store(Store):
    name: str
    prefix: str
    """Empty, or ending in a slash."""
    access: S3Access

    @classmethod
    def at(cls, address: str, access: S3Access) -> Self:
        found = BUCKET_ADDRESS.fullmatch(address)
        assert found, "The settings have checked it."
        return cls(found["name"], f"{found['prefix']}/".removeprefix("/"), access)

    def __str__(self) -> str:
        return f"s3://{self.name}/{self.prefix}".rstrip("/")

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        with _spool() as file:
            _fill(file, chunks)
            self._upload(key, file)

    def put_by_digest(self, chunks: Iterable[bytes]) -> tuple[str, int]:
        with _spool() as file:
            size = _fill(file, chunks)
            key = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
            file.seek(0)
            self._upload(key, file)
            return key, size

    def _upload(self, key: str, file: IO[bytes]) -> None:
        with self._client() as client:
            client.upload_fileobj(file, self.name, self._full(key), Config=_TRANSFER)

    def open(self, key: str) -> IO[bytes] | None:
        with self._client() as client, ExitStack() as close_on_error:
            if (response := self._get(client.get_object, key)) is None:
                return None
            file = close_on_error.enter_context(_spool())
            with response["Body"]:
                _fill(file, response["Body"].iter_chunks(CHUNK_BYTES))
            close_on_error.pop_all()
            return file

    def entry(self, key: str) -> Entry | None:
        with self._client() as client:
            found = self._get(client.head_object, key)
        return (
            Entry(key, found["ContentLength"], found["LastModified"].timestamp()) if found else None
        )

    def _get(self, request: Callable[..., Any], key: str) -> Any:
        try:
            return request(Bucket=self.name, Key=self._full(key))
        except ClientError as error:
            if _code(error) in _NO_SUCH_KEY:
                return None
            raise

    def entries(self, prefix: str = "") -> Iterator[Entry]:
        start = f"{self._full(prefix)}/" if prefix else self.prefix
        for each in self._listed("list_objects_v2", "Contents", start):
            # Consoles make an empty object to stand for a folder.
            if not each["Key"].endswith("/"):
                key = each["Key"].removeprefix(self.prefix)
                yield Entry(key, each["Size"], each["LastModified"].timestamp())

    def remove(self, key: str) -> None:
        with self._client() as client:
            client.delete_object(Bucket=self.name, Key=self._full(key))

    def remove_unfinished(self, begun_before: float) -> None:
        for each in self._listed("list_multipart_uploads", "Uploads", self.prefix):
            if "Initiated" in each and each["Initiated"].timestamp() < begun_before:
                with self._client() as client:
                    upload = {"Key": each["Key"], "UploadId": each["UploadId"]}
                    client.abort_multipart_upload(Bucket=self.name, **upload)

    def _listed(self, call: str, kind: str, start: str) -> Iterator[dict[str, Any]]:
        with self._client() as client:
            for page in client.get_paginator(call).paginate(Bucket=self.name, Prefix=start):
                yield from page.get(kind, [])

    def _full(self, key: str) -> str:
        return self.prefix + check_key(key)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        """Messages reach projects' members, so they leave out the server's address and keys."""
        store = "The artifact store"
        try:
            yield _connect(self.access)
        except ClientError as error:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            if _code(error) in _FULL or status == 507:
                raise StoreFullError(f"{store} is full: S3 answered {_code(error)}.") from error
            raise StoreError(f"{store} refused: S3 answered {_code(error)}.") from error
        except NoCredentialsError as error:
            advice = "Set TAILWATCH_S3_ACCESS_KEY_ID and TAILWATCH_S3_SECRET_ACCESS_KEY"
            raise StoreError(f"{store} has no credentials. {advice}.") from error
        except (NotConnectedError, HTTPClientError) as error:
            raise StoreError(f"{store} is out of reach: {type(error).__name__}.") from error
        except (BotoCoreError, Boto3Error) as error:
            raise StoreError(f"{store} cannot be used: {type(error).__name__}.") from error


@cache
def _connect(access: S3Access) -> Any:
    if bool(access.key_id) != bool(access.secret):
        raise StoreError("Set both TAILWATCH_S3_ACCESS_KEY_ID and TAILWATCH_S3_SECRET_ACCESS_KEY.")
    config = Config(
        connect_timeout=5, read_timeout=30, retries={"mode": "standard", "total_max_attempts": 3}
    )
    if access.endpoint:
        # Other servers seldom have a host name for each bucket, or know AWS's newer checksums.
        config = config.merge(
            Config(
                s3={"addressing_style": "path"},
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            )
        )
    session = boto3.Session(access.key_id or None, access.secret or None)
    try:
        return session.client(
            "s3", access.region or None, endpoint_url=access.endpoint or None, config=config
        )
    except ValueError as error:
        raise StoreError("TAILWATCH_S3_ENDPOINT or TAILWATCH_S3_REGION is malformed.") from error


def _code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "with an error")


def _spool() -> tempfile.SpooledTemporaryFile[bytes]:
    return tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)


def _fill(file: IO[bytes], chunks: Iterable[bytes]) -> int:
    try:
        # Not `writelines`, which in older Pythons holds everything in memory first.
        for chunk in chunks:
            file.write(chunk)
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
    except OSError as error:
        if not full_disk.is_full(error):
            raise
        message = f"The temporary folder for files of S3 is full: {error.strerror}."
        raise StoreFullError(message) from error
    return size
