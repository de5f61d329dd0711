"""One module for each kind of run. Each defines a subclass of `Kind`, which is found here."""

from importlib import import_module
from pkgutil import iter_modules

from tailwatch_workers.runs.context import RunContext
from tailwatch_workers.runs.kind import KINDS, Kind


def import_kinds() -> None:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")


def kind_of(context: RunContext) -> Kind:
    """Do not keep the answer, since a comparison can turn into a measurement or a soak."""
    return KINDS.get(context.run.kind, Kind)(context)


import_kinds()
