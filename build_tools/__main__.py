"""The Makefile's helper.

python -m build_tools install          put the binaries beside this Python, build the dashboard
python -m build_tools run PROGRAM ...  run cargo, npm or terraform, installing it if need be
python -m build_tools validate         check the Terraform modules, with no registry
python -m build_tools docs             write the reference pages that come from the code
"""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

from build_tools import binaries, frontend, providers, toolchains
from build_tools.freshness import Stamp

_ROOT = Path(__file__).resolve().parent.parent


def _install() -> None:
    scripts = Path(sysconfig.get_path("scripts"))
    stamp = Stamp(Path(sys.prefix, ".binaries"), [_ROOT / "generator", Path(binaries.__file__)])
    if stamp.stale() or not all((scripts / name).exists() for name in binaries.NAMES):
        for built in binaries.build(_ROOT).paths:
            # Renamed into place, since a running program's file cannot be overwritten.
            partial = scripts / f".{built.name}.partial"
            shutil.copy(built, partial)
            partial.replace(scripts / built.name)
        stamp.record()
    frontend.build(_ROOT)


def _run(program: str, arguments: list[str]) -> None:
    env = dict(os.environ)
    if program == "cargo":
        env = toolchains.with_rust(env)
    elif program == "npm":
        env = toolchains.with_node(env)
    elif program == "terraform":
        program = str(providers.terraform())
        env["CHECKPOINT_DISABLE"] = "1"
    os.execvpe(program, [program, *arguments], env)


if __name__ == "__main__":
    try:
        match sys.argv[1:]:
            case ["install"]:
                _install()
            case ["run", program, *arguments]:
                _run(program, arguments)
            case ["validate"]:
                providers.validate(_ROOT / "infra/terraform")
            case ["docs"]:
                # This imports the whole product, which the other commands should not wait for.
                from build_tools import references

                references.write(_ROOT / "docs")
            case _:
                sys.exit(__doc__)
    except toolchains.BuildError as error:
        sys.exit(f"Error: {error}")
