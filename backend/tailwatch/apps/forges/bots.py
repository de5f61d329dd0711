"""Recognises the bots that propose updates of dependencies."""

import re

_NAMES = "dependabot|renovate|depfu|snyk|scala-steward"
# Self-hosted bots get names such as acme-renovate[bot], renovate-bot or "Renovate Bot".
_ACCOUNT = re.compile(rf"(?<![a-z])({_NAMES})(bot)?(?![a-z])", re.IGNORECASE)
# Dependabot's separator can be set to any of these three.
_BRANCH = re.compile(r"(dependabot|renovate|depfu)[/_-]|snyk-(fix|upgrade)-")


def is_bot_account(name: str) -> bool:
    """For a login, or the name of a commit's author."""
    return bool(_ACCOUNT.search(name))


def is_bot_branch(branch: str) -> bool:
    return bool(_BRANCH.match(branch.removeprefix("refs/").removeprefix("heads/")))
