"""The text of a first spec, with a comment wherever a guess needs checking."""

import re
from dataclasses import dataclass

import yaml

from tailwatch.git import printable
from tailwatch_cli.first_spec.files import Files
from tailwatch_cli.first_spec.recognising import Recipe, recognise

_READS_PORT = r"""["']PORT["']|env\.PORT\b"""
_FLAG = r"""(?:["']--|flag\.\w+\((?:&[\w.]+, *)?")(port|listen|addr|address|bind)["'=]"""
_FIRST_ARGUMENT = r"\bargv\[1\]|os\.Args\[1\]|args\(\)\.nth\(1\)"
_HEALTH_PATH = r"""["' ](/(?:healthz|health|readyz|ready|ping))["' ]"""
_SAY_THE_PORT = "It has to listen on $HOST:$PORT, which are in its environment."


@dataclass(frozen=True)
class FirstSpec:
    kind: str
    text: str
    doubts: list[str]


def first_spec(files: Files) -> FirstSpec:
    recipe = recognise(files)
    arguments = _port_arguments(files, recipe)
    doubts = [printable(recipe.doubt)] if recipe.doubt else []
    doubts += [_SAY_THE_PORT] if arguments is None else []
    start = f"exec {recipe.program}{arguments or ''}"
    ready = next((match[1] for _, match in files.search(_HEALTH_PATH, *recipe.sources)), "/")
    lines = [
        *_build_lines(recipe),
        "target:",
        *(f"  # Check: {doubt}" for doubt in doubts),
        f"  start: {_scalar(start)}",
        f"  ready: {ready}",
        "scenarios:",
        "  steady:",
        "    # Choose a path that your users ask for, and a rate far below the most that it takes.",
        f"    load: {{rps: {recipe.rps}, connections: 4, path: {ready}}}",
        *([f"    warmup: {recipe.warmup}"] if recipe.warmup else []),
        "    # The smallest change that is worth an alert.",
        "    watch: {p50: 5%, rss: 20%}",
    ]
    return FirstSpec(recipe.kind, "\n".join(lines) + "\n", doubts)


def _port_arguments(files: Files, recipe: Recipe) -> str | None:
    """None if the source does not show how it is told."""
    if recipe.is_given_port or any(files.search(_READS_PORT, *recipe.sources)):
        return ""
    for _, match in files.search(_FLAG, *recipe.sources):
        return f' --{match[1]} "{"$PORT" if match[1] == "port" else "$HOST:$PORT"}"'
    return ' "$PORT"' if any(files.search(_FIRST_ARGUMENT, *recipe.sources)) else None


def _build_lines(recipe: Recipe) -> list[str]:
    if not recipe.build:
        return []
    lines = ["build:", "  run:", *(f"    - {_scalar(command)}" for command in recipe.build)]
    if recipe.build_env:
        lines += ["  env:", *(f"    {name}: {value}" for name, value in recipe.build_env.items())]
    # A path that `outputs` cannot hold is left out, and the whole folder is then kept.
    if re.fullmatch(r"[\w./+-]+", recipe.outputs):
        lines.append(f"  outputs: {recipe.outputs}")
    return lines + ([f"  caches: {recipe.cache}"] if recipe.cache else [])


def _scalar(text: str) -> str:
    style = None if text.isprintable() else '"'
    dumped = yaml.safe_dump(text, width=2**20, allow_unicode=True, default_style=style)
    return dumped.removesuffix("...\n").strip()
