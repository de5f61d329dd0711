"""A commit's message can say that it changes the work in a scenario on purpose."""

import re

from tailwatch.adapters.git.repository import Repository

TRAILER = "Tailwatch-Accept"

# Any line counts, since a squash merge moves each commit's trailers into the middle of the body.
_LINE = re.compile(rf"^[ \t]*{TRAILER}:(.+)$", re.IGNORECASE | re.MULTILINE)


def accepted_between(repository: Repository, base: str, head: str) -> frozenset[str]:
    """What the commits after `base` accept, for `Plan.accepted`."""
    return accepted_in(repository.messages_between(base, head))


def accepted_in(messages: str) -> frozenset[str]:
    """A line is a list of names, or one name that has a comma in it."""
    lines = _LINE.findall(messages)
    return frozenset(name.strip() for line in lines for name in (line, *line.split(",")))


def how_to_accept(scenario: str) -> str:
    return f"If that is meant, add the line `{TRAILER}: {scenario}` to the commit's message."
