"""Names the row of a step, and the run that it serves, in all that the step logs."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db.models import F

from tailwatch.adapters import process_logs
from tailwatch.apps.alerts.models import Delivery
from tailwatch.apps.common.steps import Stepped
from tailwatch.apps.fleets.models import Lease
from tailwatch.apps.runs.models import Run

logger = logging.getLogger(__name__)


@contextmanager
def traced(model: type[Stepped], row_id: str) -> Iterator[None]:
    noun = re.sub(r"(?<=.)([A-Z])", r"_\1", model.__name__).lower()
    fields: process_logs.Fields = {f"{noun}_id": int(row_id) if row_id.isdecimal() else row_id}
    if run_id := _run_served(model, row_id):
        fields["run_id"] = run_id
    with process_logs.log_context(**fields):
        before = _state(model, row_id)
        yield
        if before and (after := _state(model, row_id)) != before:
            logger.info("%s %s went from %s to %s", model.__name__, row_id, before, after)


def _run_served(model: type[Stepped], row_id: str) -> int | None:
    if model is Lease:
        holder_first = F("leased_at").desc(nulls_last=True)
        runs = Run.objects.filter(lease=UUID(row_id)).order_by(holder_first, "-ended_at")
        return runs.values_list("id", flat=True).first()
    if model is Delivery:
        deliveries = Delivery.objects.filter(id=row_id)
        return deliveries.values_list("finding__comparison__run", flat=True).first()
    return None


def _state(model: type[Stepped], row_id: str) -> str | None:
    column = [field.name for field in model._meta.fields if field.name == "state"]
    rows = model._default_manager.filter(pk=row_id)
    return rows.values_list(*column, flat=True).first() if column else None
