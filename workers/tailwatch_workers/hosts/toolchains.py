"""Finds this machine's toolchains, and builds an environment that gives them a private home."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from tailwatch.core import resources

_SYSTEM = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/proc", "/sys",
    "/nix/store", "/gnu/store",
    # These are often links to somewhere under /run.
    "/etc/resolv.conf", "/etc/hosts",
)  # fmt: skip
# Version managers look for their toolchains under $HOME, unless they are told where.
_MANAGERS = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "ASDF_DATA_DIR": ".asdf",
}
_PLACES = (
    "GOROOT", "JAVA_HOME",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
)  # fmt: skip
# Without these, Cargo and Go keep their caches under $HOME, as the other tools do.
_SHARED_CACHES = ("CARGO_HOME", "GOPATH")
_PROGRAM_FOLDERS = ("bin", "sbin")
_USER_PROGRAMS = (".local/bin", ".cargo/bin", "go/bin")
_PYENV_HOOKS = ".pyenv-hooks"

# After each `pip install`, pyenv rewrites its shims, and fails the command if they are read-only.
HOME_FILES = {
    f"{_PYENV_HOOKS}/exec/no-rehash.bash": "pyenv-rehash() { :; }; export -f pyenv-rehash"
}


def toolchain_paths(env: Mapping[str, str], user_home: Path) -> set[Path]:
    """What a command with this environment must be able to read."""
    paths = {*map(Path, _SYSTEM), Path(sys.prefix), Path(sys.base_prefix), resources.cache()}
    paths |= set(map(Path, _managers(env, user_home).values()))
    paths |= {path for name in _PLACES for path in _listed(env.get(name, ""))}
    for folder in _listed(env.get("PATH", "")):
        paths.update(_installation(folder, user_home))
        for link, program in _linked_programs(folder):
            paths.add(link)
            if program.parent.name in _PROGRAM_FOLDERS:
                paths.update(_installation(program.parent, user_home))
    # Never grant the user's whole home, whichever variable points to it.
    real_home = user_home.resolve()
    return {path for path in paths if not real_home.is_relative_to(os.path.realpath(path))}


def private_environment(
    env: Mapping[str, str], user_home: Path, home: PurePosixPath, tmp: str
) -> dict[str, str]:
    """An environment that keeps using the installed toolchains, but writes under `home`."""
    kept = {name: value for name, value in env.items() if name not in _SHARED_CACHES}
    programs = [str(home / folder) for folder in _USER_PROGRAMS]
    own = {
        "HOME": str(home),
        "TMPDIR": tmp,
        "PATH": os.pathsep.join([*programs, env.get("PATH", os.defpath)]),
        "PYENV_HOOK_PATH": str(home / _PYENV_HOOKS),
        # Java, and so Maven and Gradle, reads neither $HOME nor $TMPDIR.
        "JAVA_TOOL_OPTIONS": f'-Duser.home="{home}" -Djava.io.tmpdir="{tmp}"',
    }
    return kept | _managers(env, user_home) | own


def _managers(env: Mapping[str, str], user_home: Path) -> dict[str, str]:
    places = {name: env.get(name) or str(user_home / usual) for name, usual in _MANAGERS.items()}
    return {name: place for name, place in places.items() if os.access(place, os.R_OK)}


def _listed(text: str) -> list[Path]:
    return [Path(each) for each in text.split(os.pathsep) if each.startswith("/")]


def _installation(programs: Path, user_home: Path) -> Iterator[Path]:
    """A folder of programs, and the folder above if that holds what they need."""
    prefix = programs.parent
    yield programs
    if prefix in (user_home, user_home / ".local"):
        # Apart from `lib`, these two folders hold the user's own data.
        yield prefix / "lib"
    elif programs.name == "shims" or (
        programs.name in _PROGRAM_FOLDERS
        and any(os.access(prefix / name, os.R_OK) for name in ("lib", "lib64", "libexec"))
    ):
        yield prefix


def _linked_programs(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Links to programs that are installed elsewhere, as pipx and update-alternatives make them."""
    try:
        links = [Path(entry) for entry in os.scandir(folder) if entry.is_symlink()]
    except OSError:
        return
    for link in links:
        program = Path(os.path.realpath(link))
        is_elsewhere = program.parent != folder and not program.is_relative_to("/usr")
        if is_elsewhere and os.access(program, os.X_OK) and program.is_file():
            yield link, program
