"""A repository of the server in which costly inputs are planted."""

from pathlib import Path

from support.repos import Repo

SERVER = Path(__file__).with_name("shaped_server.c")
SPEC = """\
build: cc -O2 -pthread -o server server.c
target:
  start: exec ./server $PORT
scenarios:
  steady:  # What most users do.
    load: {rps: 200}
"""


def shaped_repo(path, spec=SPEC, **knobs):
    repo = Repo(path)
    (repo.path / "server.c").write_bytes(SERVER.read_bytes())
    (repo.path / "tailwatch.yml").write_text(spec)
    repo.plant("Add the server", **knobs)
    return repo
