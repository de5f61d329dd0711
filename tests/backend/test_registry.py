"""Against a stand-in for a registry, which asks for a token as Docker's does."""

import base64
import hashlib
import json

import pytest

from support.benches import spec_with
from support.web import web
from tailwatch.adapters.storage.filesystem import FolderStore
from tailwatch.apps.artifacts.download import ArtifactMissingError, fetch
from tailwatch.core.image_names import ImageName

MANIFEST = b'{"schemaVersion": 2}'


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("nginx", "https://registry-1.docker.io/v2/library/nginx/manifests/latest"),
        ("team/shop:1.2", "https://registry-1.docker.io/v2/team/shop/manifests/1.2"),
        ("registry.example/a/b/c:d", "https://registry.example/v2/a/b/c/manifests/d"),
        ("build:5000/shop:7", "https://build:5000/v2/shop/manifests/7"),
        ("localhost:5000/shop", "http://localhost:5000/v2/shop/manifests/latest"),
    ],
)
def test_names_are_read_as_docker_reads_them(text, url):
    assert ImageName.parse(text).manifest_url == url


def test_a_tag_is_recorded_by_the_digest_of_its_manifest(tmp_path):
    def answer(path, headers):
        if path.startswith("/token?service=shop&scope=repository%3Ateam%2Fshop%3Apull"):
            right = headers["Authorization"] == f"Basic {base64.b64encode(b'ci:right').decode()}"
            return (200, json.dumps({"access_token": "t"}).encode()) if right else (401, b"no")
        if headers["Authorization"] != "Bearer t":
            return (
                401,
                b"",
                {"WWW-Authenticate": f'Bearer realm="{registry.url}/token",service="shop"'},
            )
        known = path == "/v2/team/shop/manifests/aaaaaaa" and "image.index" in headers["Accept"]
        return (200, MANIFEST) if known else (404, b"")

    with web(answer) as registry:
        name = f"127.0.0.1:{registry.server_port}/team/shop"
        stated = {"image": name + ":${{ TAILWATCH_SHORT_COMMIT }}", "login": "ci:${{ secrets.A }}"}
        artifact = spec_with(artifact=stated).artifact

        def look_up(commit, password):
            return fetch(
                artifact, commit * 40, lambda _: password, FolderStore(tmp_path), guarded=False
            )

        info = look_up("a", "right")
        with pytest.raises(ArtifactMissingError, match="answered 404 for the tag bbbbbbb"):
            look_up("b", "right")
        with pytest.raises(ArtifactMissingError, match=r"Check artifact\.login"):
            look_up("a", "wrong")
    assert (info.name, info.digest) == (
        name,
        f"sha256:{hashlib.sha256(MANIFEST).hexdigest()}",
    )
