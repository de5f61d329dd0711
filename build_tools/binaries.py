"""Builds the Rust workspace's programs."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from build_tools.toolchains import BuildError, Environment, rust_target, with_rust

NAMES = ("tailwatch-load", "tailwatch-agent", "tailwatch-test-server")
_STATIC = ("-C", "target-feature=+crt-static")


@dataclass(frozen=True)
class Binaries:
    paths: list[Path]
    static: bool


def build(root: Path) -> Binaries:
    """Links statically where the toolchain can, since the programs are copied to other hosts."""
    env = with_rust(dict(os.environ))
    target = rust_target(env)
    static = _links_statically(env, target)
    if static:
        env["RUSTFLAGS"] = " ".join([*env.get("RUSTFLAGS", "").split(), *_STATIC])
    else:
        print(
            "The C compiler has no static libc (libc.a), so the binaries will need "
            f"{os.confstr('CS_GNU_LIBC_VERSION')} or newer on every host.",
            file=sys.stderr,
        )
    # Naming the target keeps RUSTFLAGS away from procedural macros, which cannot be static.
    argv = ["cargo", "build", "--release", "--locked", "--workspace", "--bins", "--target", target]
    argv.append("--message-format=json-render-diagnostics")
    result = subprocess.run(
        argv, cwd=root / "generator", env=env, stdout=subprocess.PIPE, text=True
    )
    if result.returncode != 0:
        raise BuildError("cargo could not build generator/.")
    executables = (json.loads(line).get("executable") for line in result.stdout.splitlines())
    built = {Path(path).name: Path(path) for path in executables if path}
    return Binaries([built[name] for name in NAMES], static)


def _links_statically(env: Environment, target: str) -> bool:
    argv = ["rustc", *_STATIC, "-o", "probe", "-"]
    if linker := env.get(f"CARGO_TARGET_{target.upper().replace('-', '_')}_LINKER"):
        argv += ["-C", f"linker={linker}"]
    with tempfile.TemporaryDirectory() as folder:
        probe = subprocess.run(
            argv, input=b"fn main() {}", cwd=folder, env=env, capture_output=True
        )
    return probe.returncode == 0
