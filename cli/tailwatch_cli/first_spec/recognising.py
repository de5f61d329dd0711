"""How a checkout's program is built and started, by its language's conventions."""

import json
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from shlex import quote
from typing import Any

from tailwatch_cli.first_spec.files import Files

# Without these, code that merely moves can change speed by several percent.
_ALIGNED = "-falign-functions=64 -falign-loops=64"
_C_FLAGS = f"-O2 -g -fno-omit-frame-pointer {_ALIGNED}"
_C_SOURCES = ("*.c", "*.cc", "*.cpp")
_UNKNOWN_PROGRAM = "./server"
_SERVES = re.compile(r"serv|api|proxy|gateway|web|http", re.IGNORECASE)
_NAME_THE_PROGRAM = "Name the program that serves."


@dataclass(frozen=True)
class Recipe:
    kind: str
    build: list[str]
    program: str
    sources: tuple[str, ...]
    """The files that show how it takes its port, and which paths it serves."""
    build_env: dict[str, str] = field(default_factory=dict)
    outputs: str = ""
    cache: str = ""
    is_given_port: bool = False
    rps: int = 2000
    warmup: str = ""
    doubt: str = ""


def recognise(files: Files) -> Recipe:
    for recogniser in _RECOGNISERS:
        if recipe := recogniser(files):
            return recipe
    doubt = "No build system was recognised. Add `build`, and name the program that serves."
    return Recipe("unknown", [], _UNKNOWN_PROGRAM, (), doubt=doubt)


def _likeliest(names: list[str]) -> tuple[str, str]:
    """One of several programs, and what to say of the choice."""
    chosen = next((name for name in names if _SERVES.search(name)), names[0])
    others = ", ".join(name for name in names[:6] if name != chosen)
    return chosen, f"It could also be: {others}" if others else ""


def _table(text: str, parse: Callable[[str], Any], *keys: str) -> Any:
    """A value deep in a manifest, or None if that is broken or lacks it."""
    try:
        value = parse(text)
        for key in keys:
            value = value[key]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return value


def _go(files: Files) -> Recipe | None:
    mains = files.search(r"^func main\(\)", "*.go")
    folders = list(dict.fromkeys(str(PurePosixPath(name).parent) for name, _ in mains))
    if "go.mod" not in files or not folders:
        return None
    folder, doubt = _likeliest(folders)
    build = f"go build -o bin/server {'.' if folder == '.' else quote(f'./{folder}')}"
    env = {"GOCACHE": "${{ CACHE_GO }}"}
    return Recipe("Go", [build], "bin/server", ("*.go",), env, "bin/server", "go", doubt=doubt)


def _rust(files: Files) -> Recipe | None:
    names = []
    for manifest in files.named("Cargo.toml") if "Cargo.toml" in files else ():
        text, source = files.text(manifest), PurePosixPath(manifest).parent / "src"
        declared = _table(text, tomllib.loads, "bin")
        bins = declared if isinstance(declared, list) else []
        own = [each.get("name") for each in bins if isinstance(each, dict)]
        if not own and str(source / "main.rs") in files:
            own = [_table(text, tomllib.loads, "package", "name")]
        names += [name for name in own if isinstance(name, str)]
        names += [
            PurePosixPath(name).stem
            for name in files.named("*.rs")
            if PurePosixPath(name).parent == source / "bin"
        ]
    if not names:
        return None
    name, doubt = _likeliest(list(dict.fromkeys(names)))
    locked = " --locked" * ("Cargo.lock" in files)
    build = [
        f"cargo build --release{locked} --bin {quote(name)}",
        f'install -D "$CARGO_TARGET_DIR"/release/{quote(name)} bin/server',
    ]
    env = {"CARGO_TARGET_DIR": "${{ CACHE_CARGO }}", "RUSTFLAGS": "-C force-frame-pointers=yes"}
    return Recipe("Rust", build, "bin/server", ("*.rs",), env, "bin/server", "cargo", doubt=doubt)


def _python(files: Files) -> Recipe | None:
    found = (
        (server, name, match[1])
        for server, makers in (
            ("uvicorn", "FastAPI|Starlette|Litestar|Quart"),
            ("gunicorn", "Flask|get_wsgi_application|Bottle"),
            ("uvicorn", "get_asgi_application"),
        )
        for name, match in files.search(rf"^(\w+)(?:: \w+)? = (?:\w+\.)?(?:{makers})\(", "*.py")
    )
    server, name, variable = next(found, ("", "", ""))
    needs = ["-r requirements.txt"] if "requirements.txt" in files else []
    if not needs and ("pyproject.toml" in files or "setup.py" in files):
        needs = ["."]
    if not server:
        mains = [name for name, _ in files.search(r"serve_forever|run_app\(|start_server", "*.py")]
        if not mains:
            return None
        name, doubt = _likeliest(mains)
        build, python = (_venv(needs), ".venv/bin/python") if needs else ([], "python3")
        return Recipe("Python", build, f"{python} {quote(name)}", ("*.py",), rps=500, doubt=doubt)
    module = name.removeprefix("src/").removesuffix(".py").removesuffix("/__init__")
    application = quote(f"{module.replace('/', '.')}:{variable}")
    options = {
        "uvicorn": '--host "$HOST" --port "$PORT" --no-access-log',
        "gunicorn": '--bind "$HOST:$PORT" --worker-class gthread',
    }[server]
    if name.startswith("src/"):
        options += " --app-dir src" if server == "uvicorn" else " --pythonpath src"
    # A build is copied to its side's folder, where the scripts in .venv/bin would point back.
    program = f".venv/bin/python -m {server} {application} {options}"
    build = _venv([*needs, server])
    return Recipe("Python", build, program, ("*.py",), is_given_port=True, rps=500)


def _venv(needs: list[str]) -> list[str]:
    return ["python3 -m venv .venv", f".venv/bin/pip install {' '.join(needs)}"]


def _node(files: Files) -> Recipe | None:
    manifest = files.text("package.json")
    start, main = (_table(manifest, json.loads, *at) for at in (("scripts", "start"), ("main",)))
    if not isinstance(start or main, str):
        return None
    build = ["npm ci" if "package-lock.json" in files else "npm install"]
    build += ["npm run build"] if _table(manifest, json.loads, "scripts", "build") else []
    # npm itself would count in the target's memory and start-up time.
    is_plain = isinstance(start, str) and re.fullmatch(r"node [\w ./=-]+", start)
    program = start if is_plain else "npm start --" if start else f"node {quote(main)}"
    sources = ("*.js", "*.mjs", "*.cjs", "*.ts")
    # The warm-up gives the compiler time to settle.
    return Recipe("Node.js", build, program, sources, rps=1000, warmup="1s")


def _cmake(files: Files) -> Recipe | None:
    if "CMakeLists.txt" not in files:
        return None
    programs = [
        str(PurePosixPath("out", name).parent / program)
        for name in files.named("CMakeLists.txt")
        for program in re.findall(r"add_executable\(\s*([\w.+-]+)\s", files.text(name))
    ]
    program, doubt = _likeliest(programs) if programs else ("out/server", _NAME_THE_PROGRAM)
    build = ["cmake -B out -DCMAKE_BUILD_TYPE=RelWithDebInfo", 'cmake --build out -j "$(nproc)"']
    env = {"CFLAGS": _C_FLAGS, "CXXFLAGS": _C_FLAGS}
    return Recipe("CMake", build, quote(program), _C_SOURCES, env, doubt=doubt)


def _bazel(files: Files) -> Recipe | None:
    if not any(name in files for name in ("MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel")):
        return None
    rule = r'^\w*_binary\(\s*name = "([\w.+-]+)"'
    found = [
        str(PurePosixPath(name).parent / match[1])
        for name, match in files.search(rule, "BUILD", "BUILD.bazel")
    ]
    path, doubt = _likeliest(found) if found else ("server", _NAME_THE_PROGRAM)
    folder, _, name = path.rpartition("/")
    build = f'bazel build -c opt --disk_cache="$CACHE_BAZEL" {quote(f"//{folder}:{name}")}'
    output = f"bazel-bin/{path}"
    return Recipe("Bazel", [build], quote(output), _C_SOURCES, {}, output, "bazel", doubt=doubt)


def _make(files: Files) -> Recipe | None:
    env = {"CFLAGS": _C_FLAGS, "CXXFLAGS": _C_FLAGS}
    steps = ["autoreconf -i"] if "configure.ac" in files and "configure" not in files else []
    steps += ["./configure"] if steps or "configure" in files else []
    if not files.named(*_C_SOURCES) or not (steps or "Makefile" in files):
        return None
    rules = re.findall(r"^([\w/-]+):(?!=)", files.text("Makefile"), re.MULTILINE)
    programs = [name for name in rules if _SERVES.search(name)]
    program, doubt = _likeliest(programs) if programs else ("server", _NAME_THE_PROGRAM)
    build = [*steps, 'make -j "$(nproc)"']
    return Recipe("Make", build, f"./{program}", _C_SOURCES, env, doubt=doubt)


def _loose_sources(files: Files) -> Recipe | None:
    sources = [name for name in files.named(*_C_SOURCES) if "/" not in name]
    if not sources:
        return None
    compiler = "cc" if all(name.endswith(".c") for name in sources) else "c++"
    listed = " ".join(quote(f"./{name}" if name.startswith("-") else name) for name in sources)
    build = f"{compiler} {_C_FLAGS} -pthread -o server {listed}"
    return Recipe("C" if compiler == "cc" else "C++", [build], _UNKNOWN_PROGRAM, _C_SOURCES)


# A Makefile or a package.json often stands beside another language's manifest, so those come late.
_RECOGNISERS = (_go, _rust, _bazel, _cmake, _python, _make, _node, _loose_sources)
