"""S3 on loopback: moto, which lets the product's key reach only its own prefix."""

import os
import secrets
import threading
from contextlib import contextmanager

import boto3
from moto.server import create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

KEY_ID, SECRET, REGION = "store-key-id", "store-secret-key", "us-east-1"
PREFIX = "team/tailwatch"


class S3:
    """While `refusal` is a status and a code, that is the answer to every write."""

    def __init__(self):
        self.bucket = f"bucket-{secrets.token_hex(4)}"
        self.address = f"s3://{self.bucket}/{PREFIX}"
        self.refusal = None
        self._app = create_backend_app("s3")

    @Request.application
    def __call__(self, request):
        refusal = self.refusal if request.method in ("PUT", "POST") else None
        signer = request.headers["Authorization"]
        if "administrator" not in signer:
            inside = request.path.startswith(f"/{self.bucket}/{PREFIX}/")
            if KEY_ID not in signer:
                refusal = 403, "InvalidAccessKeyId"
            elif not inside and not request.args.get("prefix", "").startswith(f"{PREFIX}/"):
                refusal = 403, "AccessDenied"
        if refusal:
            request.get_data()
            return Response(f"<Error><Code>{refusal[1]}</Code></Error>", refusal[0])
        return self._app

    def stored(self):
        listed = self.client.list_objects_v2(Bucket=self.bucket).get("Contents", [])
        return [each["Key"] for each in listed]

    def use_in(self, settings):
        settings.ARTIFACTS = self.address
        settings.S3 = {"endpoint": self.url, "region": REGION, "key_id": KEY_ID, "secret": SECRET}

    @property
    def env(self):
        return {
            "TAILWATCH_ARTIFACTS": self.address,
            "TAILWATCH_S3_ENDPOINT": self.url,
            "TAILWATCH_S3_REGION": REGION,
            "TAILWATCH_S3_ACCESS_KEY_ID": KEY_ID,
            "TAILWATCH_S3_SECRET_ACCESS_KEY": SECRET,
        }


class _Quiet(WSGIRequestHandler):
    def log_request(self, *_):
        pass


@contextmanager
def fake_s3(monkeypatch):
    """An empty bucket. This process and its children can find no other account or server."""
    s3 = S3()
    server = make_server("127.0.0.1", 0, s3, threaded=True, request_handler=_Quiet)
    s3.url = f"http://127.0.0.1:{server.port}"
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower() in ("http_proxy", "all_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        s3.client = boto3.Session("administrator", "dummy", region_name=REGION).client("s3")
        s3.client.create_bucket(Bucket=s3.bucket)
        yield s3
    finally:
        server.shutdown()
        server.server_close()
