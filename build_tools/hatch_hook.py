"""Adds the binaries, the dashboard, the Terraform modules and the dashboards to the wheel."""

import os
import platform
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_BUNDLED_FOLDERS = ("frontend/dist", "infra/terraform", "dashboards")
# A static program needs no glibc at all. This is the oldest tag that every architecture has.
_ANY_GLIBC = "2.17"


class BundleHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # A checkout uses its files in place, and `make install` builds them.
        if sys.platform != "linux":
            raise RuntimeError("Tailwatch runs only on Linux.")
        root = Path(self.root)
        # hatchling loads this file by its path, before anything of Tailwatch is installed.
        sys.path[:0] = [str(root), str(root / "backend"), str(root / "cli")]
        from build_tools import binaries, frontend
        from build_tools.freshness import source_files

        built = binaries.build(root)
        frontend.build(root)
        for path in built.paths:
            build_data["shared_scripts"][str(path)] = path.name
        for folder in _BUNDLED_FOLDERS:
            for path in source_files(root / folder):
                # State from trying a module by hand can hold secrets.
                if ".tfstate" not in path.name and path.suffix != ".tfvars":
                    bundled = f"tailwatch/bundled/{path.relative_to(root)}"
                    build_data["force_include"][str(path)] = bundled
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{_platform_tag(static=built.static)}"


def _platform_tag(*, static: bool) -> str:
    glibc = _ANY_GLIBC if static else str(os.confstr("CS_GNU_LIBC_VERSION")).split()[-1]
    return f"manylinux_{'_'.join(glibc.split('.')[:2])}_{platform.machine()}"
