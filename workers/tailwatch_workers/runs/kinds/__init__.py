"""One module for each kind of run. Each defines a subclass of `Kind`, which is found here."""

from tailwatch.discovery import import_all
from tailwatch_workers.runs.context import RunContext
from tailwatch_workers.runs.kind import KINDS, Kind


def import_kinds() -> None:
    import_all(__name__)


def kind_of(context: RunContext) -> Kind:
    """Do not keep the answer, since a comparison can turn into a measurement or a soak."""
    return KINDS.get(context.run.kind, Kind)(context)


import_kinds()
