"""Repositories that use the real git-lfs, and a server on loopback that speaks its batch API."""

import base64
import functools
import json
import os
import stat
import subprocess
import tarfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from support.repos import Repo
from support.upstream import program
from tailwatch.adapters.git.submodules import write_source

TRACKED = "*.bin filter=lfs diff=lfs merge=lfs -text\n"
BIG = bytes(range(256)) * 40


def lfs_repo(path):
    program("git-lfs")
    repo = Repo(path)
    repo.git("lfs", "install", "--local")
    repo.commit("Track", {".gitattributes": TRACKED})
    return repo


def clone(source, path, *options, pointers=False):
    """With `pointers`, as CI clones by default: with no LFS objects."""
    filters = [
        "-c",
        "filter.lfs.process=git-lfs filter-process",
        "-c",
        "protocol.file.allow=always",
    ]
    subprocess.run(
        ["git", *filters, "clone", "--quiet", *options, str(source), str(path)],
        env=os.environ | {"GIT_LFS_SKIP_SMUDGE": str(int(pointers))},
        check=True,
        capture_output=True,
    )
    return Repo(path)


def tree_in(folder):
    """Each file's content and whether it may be run, and each link's target."""
    return {
        str(path.relative_to(folder)): (
            str(path.readlink())
            if path.is_symlink()
            else (path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))
        )
        for path in folder.rglob("*")
        if ".git" not in path.relative_to(folder).parts and (path.is_symlink() or path.is_file())
    }


def tree_in_tar(archive):
    return {
        each.name: (
            each.linkname
            if each.issym()
            else (archive.extractfile(each).read(), bool(each.mode & stat.S_IXUSR))
        )
        for each in archive
        if not each.isdir()
    }


def measured_tree(repository, commit, folder):
    write_source(repository, commit, folder / "source.tar")
    with tarfile.open(folder / "source.tar") as archive:
        return tree_in_tar(archive)


@dataclass
class LfsServer:
    url: str = ""
    login: str | None = None
    downloads_at: str | None = None
    """Another server's address, to which the batch reply points."""
    redirect_to: str | None = None
    redirected: str = "/lfs/"
    """What the paths that are redirected have in them."""
    requests: list = field(default_factory=list)
    """The path and the login of each request for LFS."""


@contextmanager
def lfs_server(folder, **settings):
    """Serves `folder/NAME/.git` as plain files, with the LFS objects that are in it."""
    server = LfsServer(**settings)

    class Handler(SimpleHTTPRequestHandler):
        def is_let_in(self):
            sent = self.headers.get("Authorization", "").removeprefix("Basic ")
            login = base64.b64decode(sent).decode()
            if "/lfs/" in self.path:
                server.requests.append((self.path, login))
            if server.login not in (None, login):
                self.answer(401, {"WWW-Authenticate": 'Basic realm="git"'})
            return server.login in (None, login)

        def do_GET(self):
            if not self.is_let_in():
                return
            if server.redirect_to and server.redirected in self.path:
                self.answer(302, {"Location": server.redirect_to + self.path})
            else:
                super().do_GET()

        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not self.is_let_in():
                return
            kind = "application/vnd.git-lfs+json"
            if not all(self.headers[name].startswith(kind) for name in ("Accept", "Content-Type")):
                self.answer(406, {})
                return
            objects = [each | self.offer(each["oid"]) for each in asked["objects"]]
            self.answer(200, {"Content-Type": kind}, json.dumps({"objects": objects}).encode())

        def offer(self, oid):
            repository = self.path.removesuffix("/info/lfs/objects/batch")
            path = f"{repository}/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"
            if not (folder / path[1:]).exists():
                return {"error": {"code": 404, "message": "Object does not exist"}}
            return {"actions": {"download": {"href": (server.downloads_at or server.url) + path}}}

        def answer(self, status, headers, body=b""):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        server.url = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            http.shutdown()
