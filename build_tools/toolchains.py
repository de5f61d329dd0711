"""Rust and Node: those on PATH where they are new enough, and otherwise conda-forge's."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tailwatch.core import resources
from tailwatch_cli.embedded.conda_forge import Package

Environment = dict[str, str]
Version = tuple[int, int]

OLDEST_RUST = (1, 91)
_RUST = "rust >=1.95,<2"
_NODE = "nodejs 24.*"


class BuildError(Exception):
    """A step of the build failed. The message is for the user."""


def with_rust(env: Environment) -> Environment:
    """`env`, changed if need be so that `cargo` can build the workspace."""
    if min(_version("cargo", env), _version("rustc", env)) >= OLDEST_RUST:
        return env
    system_compiler = shutil.which("cc", path=env.get("PATH"))
    folder = install(_RUST)
    env = _first_on_path(folder, env)
    # C code in the dependencies must be compiled and linked against one and the same libc.
    compiler = system_compiler or str(next(folder.glob("*-conda-linux-gnu-gcc")))
    target = rust_target(env).upper().replace("-", "_")
    defaults = {"CC": compiler, f"CARGO_TARGET_{target}_LINKER": compiler}
    if not system_compiler:
        defaults["AR"] = str(next(folder.glob("*-conda-linux-gnu-ar")))
    return defaults | env


def with_node(env: Environment) -> Environment:
    """`env`, changed if need be so that `npm` can build the dashboard."""
    env = env | {"npm_config_update_notifier": "false"}
    node = _version("node", env)
    suits_vite = (20, 19) <= node < (21, 0) or node >= (22, 13)
    if suits_vite and shutil.which("npm", path=env.get("PATH")):
        return env
    return _first_on_path(install(_NODE), env)


def rust_target(env: Environment) -> str:
    """The target triple of this machine."""
    described = subprocess.check_output(["rustc", "-vV"], env=env, text=True)
    return described.partition("host: ")[2].split()[0]


def install(spec: str) -> Path:
    """The folder of a conda-forge package's executables."""
    package = Package(spec, resources.cache())
    if not package.installed:
        print(f"Downloading {package.name} from conda-forge (only this once)", file=sys.stderr)
        if subprocess.call(package.install_command()) != 0:
            raise BuildError(f"{package.name} could not be installed.")
    return package.bin


def _first_on_path(folder: Path, env: Environment) -> Environment:
    return env | {"PATH": f"{folder}{os.pathsep}{env.get('PATH', os.defpath)}"}


def _version(program: str, env: Environment) -> Version:
    """(0, 0) for a program that is absent or broken, such as rustup with no toolchain."""
    try:
        result = subprocess.run([program, "--version"], env=env, capture_output=True, text=True)
    except OSError:
        return (0, 0)
    found = re.search(r"(\d+)\.(\d+)", result.stdout)
    return (int(found[1]), int(found[2])) if found and result.returncode == 0 else (0, 0)
