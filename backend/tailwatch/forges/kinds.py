"""The client for each kind of forge."""

from tailwatch.forges.github import GitHub
from tailwatch.forges.gitlab import GitLab
from tailwatch.forges.models import Forge, ForgeKind

CLIENTS: dict[str, type[GitHub | GitLab]] = {ForgeKind.GITHUB: GitHub, ForgeKind.GITLAB: GitLab}


def client_for(forge: Forge) -> GitHub | GitLab:
    return CLIENTS[forge.kind](forge)
