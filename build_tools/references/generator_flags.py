"""The page of the load generator's flags, from the installed program's `--help`."""

import re
import subprocess
from collections.abc import Iterator

from build_tools.references.markdown import table
from tailwatch.core import resources

_INTRODUCTION = """\
# All flags of the load generator

This page lists every flag of [`tailwatch-load`](index.md), with the same text as its `--help`.

A *worker* is one thread that sends load. Rates, connections and other limits apply to each worker,
so `--concurrency 2 --rps 500` sends 1,000 requests per second. A duration takes a unit from `ns`,
`us`, `ms`, `s`, `m` and `h`, as in `1m30s`, and a number without a unit is seconds."""

# In clap's help, a group's title is not indented, and a flag's text is indented by ten spaces.
_GROUP = re.compile(r"^(\w[\w /]*):\n((?:(?: .*)?\n)+)", re.MULTILINE)
_FLAG = re.compile(r"^ {2,6}(\S.*)\n((?:(?: {10}.*)?\n)*)", re.MULTILINE)


def blocks() -> Iterator[str]:
    program = resources.binary("tailwatch-load")
    help_text = subprocess.check_output([program, "--help"], text=True)
    yield _INTRODUCTION
    for title, flags in _GROUP.findall(help_text):
        yield f"## {title}"
        rows = [[f"`{flag}`", _sentences(text)] for flag, text in _FLAG.findall(flags)]
        yield table(["Flag", "Meaning"], rows)


def _sentences(text: str) -> str:
    text = re.sub(r"\n +- (\w+):", r"\n\n`\1`:", text.replace("Possible values:", ""))
    text = re.sub(r"\[(default|possible values):\s([^]]*)]", _bracketed_note, text)
    paragraphs = [each.strip() for each in re.split(r"\n\s*\n", text) if each.strip()]
    return " ".join(f"{each.removesuffix('.')}." for each in paragraphs).replace("<", "&lt;")


def _bracketed_note(match: re.Match[str]) -> str:
    return f"\n\n{match[1].capitalize()}: {match[2]}"
