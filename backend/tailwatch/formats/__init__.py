"""Other tools' result files, recognised from their content."""

from tailwatch.formats.model import TOTAL, FormatError, Imported, Quantity, Recorded, Result
from tailwatch.formats.reading import read

__all__ = ["TOTAL", "FormatError", "Imported", "Quantity", "Recorded", "Result", "read"]
