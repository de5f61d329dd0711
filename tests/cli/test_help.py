"""What `--help` shows."""

import re

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tailwatch_cli.main import app


def commands(words=(), command=None):
    command = command or get_command(app)
    yield pytest.param(words, command, id=" ".join(words))
    for name, below in getattr(command, "commands", {}).items():
        yield from commands((*words, name), below)


def help_of(*words):
    result = CliRunner().invoke(app, [*words, "--help"], catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


@pytest.mark.parametrize(("words", "command"), list(commands()))
def test_everything_is_explained_without_pythons_types(words, command):
    for each in (command, *command.params):
        assert (each.help or "").strip().endswith("."), each.name
    assert not re.search(r"<\w+.*>|\{\w+\}", help_of(*words))


def test_every_command_is_listed_once_and_a_newcomers_come_first():
    listed = re.findall(r"(?m)^  ([a-z][a-z-]+)  ", help_of())
    assert listed[:3] == ["init", "measure", "compare"]
    assert sorted(listed) == sorted(get_command(app).commands)


def test_an_option_shows_its_value_its_choices_and_its_default():
    text = " ".join(help_of("project", "add").split())
    assert "project add [OPTIONS] NAME REPOSITORY" in text
    assert "--token-file PATH A file" in text
    assert "--json Print" in text
    assert "One of: every, newest. Default: every." in text
