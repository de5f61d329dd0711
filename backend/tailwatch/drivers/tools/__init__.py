"""One module for each tool. Each defines a `DRIVER`, and is discovered."""

from importlib import import_module
from pkgutil import iter_modules

from tailwatch.drivers.model import Driver

_MODULES = (import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__))
DRIVERS: dict[str, Driver] = {module.DRIVER.name: module.DRIVER for module in _MODULES}
