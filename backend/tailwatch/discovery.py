"""Finds the parts that are added by putting a file in a folder, such as channels and drivers."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


def import_all(package: str, *, skip: str = "") -> list[ModuleType]:
    """Imports the modules of a package, in the order of their names."""
    names = [module.name for module in iter_modules(import_module(package).__path__)]
    return [import_module(f"{package}.{name}") for name in names if name != skip]
