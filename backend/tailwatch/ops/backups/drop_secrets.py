"""Saves the results of an installation whose encryption key is lost, by dropping its secrets."""

import secrets
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Now

from tailwatch.ops.backups.schema import Schema

# An empty URL would turn the project into a running service.
LOST_REPOSITORY = "/lost-with-the-encryption-key"


def forget_secrets(schema: Schema) -> None:
    """Only updates are used, since reading a row would need the old key."""

    def rows(table: str) -> QuerySet[Any]:
        return schema.tables[table]._default_manager.all()

    for table in schema.tables:
        if blanks := schema.encrypted(table):
            rows(table).update(**blanks)
    rows("projects_project").exclude(branch="").update(repository=LOST_REPOSITORY)
    rows("projects_specsource").update(repository=LOST_REPOSITORY)
    rows("projects_secret").only("pk").delete()
    # Anyone could sign a webhook with an empty secret.
    rows("forges_forge").update(hook_secret=secrets.token_hex())
    rows("alerts_channel").update(removed=True)
    for table in ("alerts_delivery", "alerts_notice"):
        lost = {"state": "failed", "error": "Its address was lost with the encryption key."}
        rows(table).filter(state="pending").update(**lost, due_at=None, heartbeat_at=None)
    rows("fleets_fleet").exclude(module="local").update(max_leases=0)
    # Without their variables they cannot be destroyed, and would hold their places for ever.
    live = rows("fleets_lease").exclude(state="destroyed")
    live.update(state="destroyed", destroyed_at=Now(), due_at=None)
