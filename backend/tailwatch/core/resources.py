"""Where Tailwatch's files are, in a checkout and in an installed wheel alike."""

import os
import sys
import sysconfig
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# Only a wheel has this folder: the build hook fills it.
_BUNDLED = _PACKAGE / "bundled"
_CHECKOUT = _PACKAGE.parent.parent


class MissingResourceError(FileNotFoundError):
    """A part of the installation is absent."""


def home() -> Path:
    """The folder for this installation's state. It may not exist yet."""
    if chosen := os.environ.get("TAILWATCH_HOME"):
        return Path(chosen).expanduser().absolute()
    return _xdg_dir("XDG_DATA_HOME", ".local/share") / "tailwatch"


def cache() -> Path:
    """The folder for downloads that every home shares. It may not exist yet."""
    if chosen := os.environ.get("TAILWATCH_CACHE"):
        return Path(chosen).expanduser().absolute()
    if os.geteuid() == 0:
        # PostgreSQL runs from here as another user, who cannot enter root's own folders.
        return Path("/var/cache/tailwatch")
    return _xdg_dir("XDG_CACHE_HOME", ".cache") / "tailwatch"


def binary(name: str) -> Path:
    """One of Tailwatch's own programs. PATH is not searched: it may hold another version."""
    folders = dict.fromkeys(
        [
            Path(sysconfig.get_path("scripts")),
            Path(sys.executable).parent,
            Path(sysconfig.get_path("scripts", "posix_user")),
        ]
    )
    for folder in folders:
        candidate = folder / name
        if candidate.is_file() and os.access(candidate, os.X_OK):
            return candidate
    raise MissingResourceError(
        f"{name} is not in {' or '.join(map(str, folders))}. "
        "In a checkout, run `make install`; otherwise install Tailwatch again."
    )


def frontend_dir() -> Path:
    """The built dashboard. In a checkout it exists once `make install` has run."""
    return _data_dir("frontend/dist")


def terraform_modules_dir() -> Path:
    """The folder that holds one Terraform module for each kind of fleet."""
    return _data_dir("infra/terraform")


def dashboards_dir() -> Path:
    """Configuration for Prometheus and Grafana."""
    return _data_dir("dashboards")


def _data_dir(relative: str) -> Path:
    return (_BUNDLED if _BUNDLED.is_dir() else _CHECKOUT) / relative


def _xdg_dir(variable: str, default: str) -> Path:
    # The XDG specification says to ignore a relative path.
    chosen = Path(os.environ.get(variable, ""))
    return chosen if chosen.is_absolute() else Path.home() / default
