"""Other load tools. Each module under `tools` has a `DRIVER`, and is found by being there."""

from importlib import import_module
from pkgutil import iter_modules

from tailwatch.drivers import tools
from tailwatch.drivers.model import Driver

_MODULES = (import_module(f"{tools.__name__}.{each.name}") for each in iter_modules(tools.__path__))
DRIVERS: dict[str, Driver] = {module.DRIVER.name: module.DRIVER for module in _MODULES}
