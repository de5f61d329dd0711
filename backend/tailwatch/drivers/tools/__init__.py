"""One module for each tool. Each defines a `DRIVER`, and is discovered."""

from tailwatch.discovery import import_all
from tailwatch.drivers.model import Driver

DRIVERS: dict[str, Driver] = {each.DRIVER.name: each.DRIVER for each in import_all(__name__)}
