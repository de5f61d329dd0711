import json
from pathlib import Path

import pytest

from support.repos import Repo
from tailwatch.spec.reader import parse_spec
from tailwatch_cli.first_spec.files import Files
from tailwatch_cli.first_spec.writing import first_spec

EXAMPLES = Path(__file__).parents[2] / "examples"
GO_MAIN = "package main\nfunc main() {}\n"
PYTHON_SERVER = """
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_response(200 if self.path == "/healthz" else 500)
        self.send_header("Content-Length", "0")
        self.end_headers()

ThreadingHTTPServer((os.environ["HOST"], int(os.environ["PORT"])), Handler).serve_forever()
"""


def spec_for(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    first = first_spec(Files(Repo(tmp_path).path))
    return first, parse_spec(first.text.encode())


def test_the_spec_that_it_writes_measures_the_server_at_once(tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.commit("Serve", {"app.py": PYTHON_SERVER})

    written = repo.tailwatch("init", "--schema")
    status, result = repo.tailwatch_json("measure")

    assert "for a Python project" in written.stdout
    assert "Check" not in written.stdout
    assert (status, result["error"]) == (0, None)
    assert "p50" in {each["metric"] for each in result["metrics"]}
    schema = json.loads((repo.path / "tailwatch.schema.json").read_text())
    assert schema == json.loads(repo.tailwatch("schema").stdout)


def test_a_spec_is_replaced_only_when_asked(tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.commit("Start", {"tailwatch.yaml": "mine"})

    refused = repo.tailwatch("init")
    assert (refused.returncode, (repo.path / "tailwatch.yaml").read_text()) == (2, "mine")
    assert "--force" in refused.stderr
    assert "No build system was recognised" in repo.tailwatch("init", "--force").stdout
    assert repo.git("status", "--porcelain") == "M tailwatch.yaml"


@pytest.mark.parametrize(
    ("files", "built", "start"),
    [
        (
            {
                "go.mod": "",
                "Makefile": "",
                "cmd/migrate/main.go": GO_MAIN,
                "cmd/gateway/main.go": GO_MAIN + 'flag.StringVar(&c.at, "addr", "", "")',
                "examples/server/main.go": GO_MAIN,
            },
            "./cmd/gateway",
            'bin/server --addr "$HOST:$PORT"',
        ),
        (
            {
                "Cargo.toml": '[workspace]\nmembers = ["edge"]',
                "edge/Cargo.toml": '[package]\nname = "edge"',
                "edge/src/main.rs": 'env::var("PORT")',
            },
            "--release --bin edge",
            "bin/server",
        ),
        (
            {"pyproject.toml": "", "src/shop/web.py": "site = flask.Flask(__name__)"},
            "pip install . gunicorn",
            '.venv/bin/python -m gunicorn shop.web:site --bind "$HOST:$PORT"'
            " --worker-class gthread --pythonpath src",
        ),
        (
            {"package.json": '{"scripts": {"start": "node a.js"}}', "a.js": "process.env.PORT"},
            "npm install",
            "node a.js",
        ),
        (
            {"CMakeLists.txt": "", "s/CMakeLists.txt": "add_executable(d a.c)", "a.c": '"--port"'},
            "cmake --build",
            'out/s/d --port "$PORT"',
        ),
        (
            {"MODULE.bazel": "", "exe/BUILD": 'cc_binary(\n  name = "edge",', "a.cc": "argv[1]"},
            "//exe:edge",
            'bazel-bin/exe/edge "$PORT"',
        ),
        ({"Makefile": "all: httpd\nhttpd: a.o\n", "a.c": "argv[1]"}, "make", './httpd "$PORT"'),
        ({"a #b: $(c).c": "argv[1]"}, "'a #b: $(c).c'", './server "$PORT"'),
    ],
)
def test_it_follows_each_languages_conventions(tmp_path, files, built, start):
    _, spec = spec_for(tmp_path, files)
    assert built in spec.build.run
    assert spec.target.start == f"exec {start}"


@pytest.mark.parametrize("example", ["python", "rust", "go"])
def test_it_finds_the_examples_programs_and_their_readiness(tmp_path, example):
    folder = EXAMPLES / example
    files = {str(f.relative_to(folder)): f.read_text() for f in folder.rglob("*") if f.is_file()}
    first, spec = spec_for(tmp_path, files)
    assert (first.kind.lower(), first.doubts, spec.target.ready) == (example, [], "/healthz")


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"Cargo.toml": "[[", "package.json": "[1"},
        {"Cargo.toml": "bin = 3", "package.json": '{"scripts": 7}'},
        {"go.mod": "", "a\nb/main.go": GO_MAIN, "c\n: d/main.go": GO_MAIN},
    ],
)
def test_what_it_cannot_tell_is_marked_in_a_valid_spec(tmp_path, files):
    first, _ = spec_for(tmp_path, files)
    assert "It has to listen on $HOST:$PORT" in first.doubts[-1]
    assert all(f"# Check: {doubt}" in first.text for doubt in first.doubts)
