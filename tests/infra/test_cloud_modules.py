"""Runs each cloud module's `tests/*.tftest.hcl`, whose providers are mocks."""

import os
import re
import subprocess

import pytest

from build_tools import providers
from tailwatch.core import resources


@pytest.mark.parametrize("tool", [providers.terraform, providers.opentofu])
@pytest.mark.parametrize("name", ["aws", "gcp"])
def test_the_module_keeps_its_rules(name, tool, tmp_path):
    module = providers.copy_module(resources.terraform_modules_dir() / name, tmp_path)
    runs = sum(len(re.findall(r"(?m)^run ", path.read_text())) for path in module.glob("tests/*"))
    env = os.environ | providers.offline_env(tmp_path) | {"AWS_EC2_METADATA_DISABLED": "true"}

    for command in ("init", "test"):
        done = subprocess.run(
            [tool(), command, "-no-color"],
            cwd=module,
            env=env,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    assert runs > 0
    assert f"{runs} passed, 0 failed" in done.stdout
