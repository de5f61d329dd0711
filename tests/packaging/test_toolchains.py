import os
from pathlib import Path

import pytest

from build_tools import toolchains
from build_tools.freshness import Stamp


def programs(folder, **versions):
    folder.mkdir(exist_ok=True)
    for name, version in versions.items():
        (folder / name).write_text(f"#!/bin/sh\necho '{version}'\n")
        (folder / name).chmod(0o755)
    return {"PATH": str(folder)}


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """Stands in for conda-forge. test_install.py covers the real download."""
    programs(tmp_path / "downloaded", rustc="host: x86_64-unknown-linux-gnu")
    monkeypatch.setattr(toolchains, "install", lambda spec: tmp_path / "downloaded")


@pytest.mark.parametrize(
    ("version", "suits"),
    [
        ("v18.19.0", False),
        ("v20.9.0", False),
        ("v20.19.0", True),
        ("v22.11.0", False),
        ("v24.1.0", True),
    ],
)
def test_node_is_downloaded_only_when_the_one_on_path_will_not_do(
    tmp_path, downloads, version, suits
):
    env = toolchains.with_node(programs(tmp_path / "system", node=version, npm="10.0.0"))
    assert Path(env["PATH"].split(os.pathsep)[0]).name == ("system" if suits else "downloaded")


@pytest.mark.parametrize(("version", "suits"), [("1.63.0", False), ("1.100.0", True)])
def test_rust_is_downloaded_only_when_the_one_on_path_is_too_old(
    tmp_path, downloads, version, suits
):
    system = programs(tmp_path / "system", cargo=f"cargo {version}", rustc=version, cc="")
    env = toolchains.with_rust(system)
    assert Path(env["PATH"].split(os.pathsep)[0]).name == ("system" if suits else "downloaded")


def test_a_step_is_stale_after_a_deletion_but_not_after_its_own_output(tmp_path):
    (tmp_path / "source/dist").mkdir(parents=True)
    (tmp_path / "source/page.tsx").write_text("page")

    def stamp():
        return Stamp(tmp_path / "stamp", [tmp_path / "source"])

    stamp().record()
    (tmp_path / "source/dist/page.js").write_text("built")
    assert not stamp().stale()
    (tmp_path / "source/page.tsx").unlink()
    assert stamp().stale()
