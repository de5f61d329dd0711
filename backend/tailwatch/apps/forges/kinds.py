"""The client for each kind of forge."""

from tailwatch.apps.forges.github import GitHub
from tailwatch.apps.forges.gitlab import GitLab
from tailwatch.apps.forges.models import Forge, ForgeKind

CLIENTS: dict[str, type[GitHub | GitLab]] = {ForgeKind.GITHUB: GitHub, ForgeKind.GITLAB: GitLab}


def client_for(forge: Forge) -> GitHub | GitLab:
    return CLIENTS[forge.kind](forge)
