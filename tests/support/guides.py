"""Follows a page of the manual as its reader would, against the real product.

A page with `<!-- test: page -->` is followed from top to bottom, starting in an empty folder. With
`<!-- test: page after NAME -->` it goes on where the page NAME.md ended. Its blocks mean this:

    ```js title="server.js"      Write that file. Any language will do.
    ```diff title="server.js"    Edit that file. The context and `-` lines must be in it once.
    ```sh                        Run this. `cd` and `export` carry on to later blocks.
    ```text                      The last `sh` block printed these lines, figures aside.

Any other block is only an illustration. A comment before a block changes what is done with it:

    <!-- test: skip -->          Nothing. Output that follows a skipped command is skipped too.
    <!-- test: exit 1 -->        The commands must exit with this status instead of 0.
    <!-- test: background -->    The commands go on running. Wait for the output shown.
    <!-- test: only TEXT -->     Of this output, check only TEXT. The page must show it too.
    <!-- test: email -->         This text arrives in the mail catcher of `tailwatch up`.

`<!-- test: given NAME -->` calls a function that the test supplies under that name.
"""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import httpx
from markdown_it import MarkdownIt

from support.projects import patiently
from support.services import environment_for

TIMEOUT_SECONDS = 900
# What the manual shows in place of the folder in which a page is followed.
READERS_HOME = "/home/you"

_COMMENT = re.compile(r"<!-- test: (\w+) ?(.*?) -->")
_BLOCK_OPTIONS = {"skip", "exit", "background", "only", "email"}
_FIGURE = re.compile(
    r"""
      https?://\S+
    | \b[0-9a-f]{7,40}\b
    | (?<![\w.]) [-+]? \d ([\d,.]*\d)? [kM]? (\ ([nµm]?s|min|[kMG]?B)\b)?
    """,
    re.VERBOSE,
)
_UNCHECKED_LINE = re.compile(
    r"""
      \.\.\.$ | ─+$
    | Warning:                                 # These depend on what else the machine is doing.
    | \S+:\ \d+\ .*rounds?\b.*\ in\ \d+\ s    # So do the pairing and the warm-up.
    """,
    re.VERBOSE,
)
_GIT_CONFIG = "[user]\nname = You\nemail = you@example.com\n"
_HTTP = httpx.Client(timeout=60, trust_env=False)


@dataclass(frozen=True)
class Block:
    """A fenced block, or a `given` comment, whose language is `given` and whose text is a name."""

    language: str
    text: str
    file: str = ""
    options: dict[str, str] = field(default_factory=dict)


def blocks(page):
    found, options = [], {}
    for token in MarkdownIt("commonmark").parse(page.read_text()):
        if token.type == "html_block":
            for word, argument in _COMMENT.findall(token.content):
                if word == "given":
                    found.append(Block("given", argument))
                elif word != "page":
                    assert word in _BLOCK_OPTIONS, f"{page.name}: unknown `test: {word}`"
                    options[word] = argument
        elif token.type == "fence":
            language, file = re.match(r'(\S*)(?: title="(.+)")?', token.info).groups("")
            found.append(Block(language, token.content, file, options))
            options = {}
    return found


def is_followed(page):
    return "<!-- test: page" in page.read_text()


def page_before(page):
    named = re.search(r"<!-- test: page after (\S+) -->", page.read_text())
    return named and page.with_name(f"{named[1]}.md")


def without_figures(text):
    return " ".join(_FIGURE.sub("#", text).split())


def missing_lines(shown, printed):
    """The lines of an output block that were not printed."""
    if only := shown.options.get("only"):
        assert without_figures(only) in without_figures(shown.text), f"the page lacks {only!r}"
        lines = [only]
    else:
        lines = [line for line in shown.text.splitlines() if not _UNCHECKED_LINE.match(line)]
    printed = without_figures(printed)
    return [line for line in lines if without_figures(line) not in printed]


def edited(text, diff):
    lines = [line or " " for line in diff.splitlines()]
    old = "".join(f"{line[1:]}\n" for line in lines if line[0] != "+")
    new = "".join(f"{line[1:]}\n" for line in lines if line[0] != "-")
    assert text.count(old) == 1, f"These lines should occur once:\n{old}\nin:\n{text}"
    return text.replace(old, new)


class Shell:
    """Commands that have been started, with their standard output and standard error in `log`."""

    def __init__(self, commands, folder, env, log):
        self.output = log.read_text
        with log.open("w") as file:
            self.process = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", commands],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def has_ended(self):
        return self.process.poll() is not None

    def stop(self):
        if not self.has_ended():
            os.killpg(self.process.pid, signal.SIGTERM)
            self.process.wait(90)


class Reader(ExitStack):
    """One person's folder and shell. Closing it stops what they left running."""

    def __init__(self, root, givens):
        super().__init__()
        self.root = self.folder = root
        self.givens = givens
        self._numbers = count()
        self.home = root / ".local/share/tailwatch"
        (root / ".gitconfig").write_text(_GIT_CONFIG)
        self.env = environment_for(self.home) | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin",
            "GIT_CONFIG_GLOBAL": str(root / ".gitconfig"),
            "npm_config_audit": "false",
            "npm_config_update_notifier": "false",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }

    def follow(self, page):
        printed = None
        for block in blocks(page):
            if "skip" in block.options:
                printed = None if block.language == "sh" else printed
            elif block.language == "given":
                self.givens[block.text](self)
            elif block.file:
                self._write(block)
            elif block.language == "sh" and "background" in block.options:
                printed = self._start(f"exec {block.text}")
            elif block.language == "sh":
                printed = self.run(block.text, int(block.options.get("exit", 0)))
            elif "email" in block.options:
                self._wait_for(block, self._emails)
            elif block.language == "text" and isinstance(printed, Shell):
                self._wait_for(block, printed.output, give_up=printed.has_ended)
            elif block.language == "text" and printed is not None:
                self.check(block, printed)

    def run(self, commands, status=0):
        """Returns standard output and standard error together."""
        saved = self.root / ".environment"
        shell = self._start(f"trap 'env -0 >\"{saved}\"' EXIT\n{commands}")
        exited = shell.process.wait(TIMEOUT_SECONDS)
        assert exited == status, f"{commands}\nexited with {exited} and printed:\n{shell.output()}"
        self.env = dict(each.split("=", 1) for each in saved.read_text().split("\0") if each)
        self.folder = Path(self.env["PWD"])
        return shell.output()

    def _write(self, block):
        path = self.folder / block.file
        is_edit = block.language == "diff"
        path.write_text(edited(path.read_text(), block.text) if is_edit else block.text)

    def _start(self, commands):
        log = self.root / f".output-{next(self._numbers)}"
        shell = Shell(commands, self.folder, self.env, log)
        self.callback(shell.stop)
        return shell

    def check(self, shown, printed):
        missing = self._missing(shown, printed)
        assert not missing, "\n".join(["The page shows:", *missing, "but the output is:", printed])

    def _missing(self, shown, printed):
        return missing_lines(shown, printed.replace(str(self.root), READERS_HOME))

    def _wait_for(self, shown, output, give_up=lambda: False):
        # If the time runs out, the check below says what was missing.
        with suppress(AssertionError):
            patiently(lambda: give_up() or not self._missing(shown, output()), TIMEOUT_SECONDS)
        self.check(shown, output())

    def _emails(self):
        url = json.loads((self.home / "server.json").read_text())["services"]["mail"]
        listed = _HTTP.get(f"{url}/api/v1/messages").json()["messages"]
        emails = [_HTTP.get(f"{url}/api/v1/message/{each['ID']}").json() for each in listed]
        return "\n".join(f"Subject: {each['Subject']}\n\n{each['Text']}" for each in emails)
