"""The dashboard is typed from files that `npm run api` writes. They must match the backend."""

import subprocess
import sys

from build_tools.toolchains import with_node
from support.browser import FRONTEND
from support.services import environment_for

GENERATED = FRONTEND / "src/shared/api/generated"
GENERATOR = FRONTEND / "node_modules/.bin/openapi-typescript"
ROOT_TYPES = ["--root-types", "--root-types-no-schema-prefix"]


def test_the_generated_files_are_up_to_date(tmp_path):
    env = with_node(environment_for(tmp_path / "home"))
    for command in (
        [sys.executable, FRONTEND / "scripts/describe_api.py", tmp_path],
        [GENERATOR, "openapi.json", *ROOT_TYPES, "-o", "schema.d.ts"],
    ):
        subprocess.run(command, cwd=tmp_path, env=env, check=True, timeout=120)

    written = [*tmp_path.glob("*.json"), tmp_path / "schema.d.ts"]
    assert {each.name for each in written} == {each.name for each in GENERATED.iterdir()}
    stale = [
        each.name for each in written if each.read_text() != (GENERATED / each.name).read_text()
    ]
    assert not stale, "Run `npm run api` in frontend/."
