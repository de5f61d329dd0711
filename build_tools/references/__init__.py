"""Writes the manual's reference pages from the code, so that they cannot drift from it."""

from pathlib import Path

from build_tools.references import api_routes, commands, generator_flags, metrics, spec_keys

_NOTICE = "<!-- Written by `make docs`. Change the code, not this page. -->"
_PAGES = {
    "reference/api-routes.md": api_routes.blocks,
    "reference/commands.md": commands.blocks,
    "reference/generator/flags.md": generator_flags.blocks,
    "reference/metrics.md": metrics.blocks,
    "reference/spec-keys.md": spec_keys.blocks,
}


def pages() -> dict[str, str]:
    """Each page's text, by its path in docs/."""
    return {name: "\n\n".join([*blocks(), _NOTICE]) + "\n" for name, blocks in _PAGES.items()}


def write(folder: Path) -> None:
    for name, text in pages().items():
        (folder / name).write_text(text)
