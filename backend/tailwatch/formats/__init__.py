"""Other tools' result files, recognised from their content."""

from tailwatch.formats.model import TOTAL, FormatError, Imported, Quantity, Recorded, Result
from tailwatch.formats.reading import FORMATS, read

__all__ = ["FORMATS", "TOTAL", "FormatError", "Imported", "Quantity", "Recorded", "Result", "read"]
