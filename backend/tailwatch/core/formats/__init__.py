"""Other tools' result files, recognised from their content."""

from tailwatch.core.formats.common.model import (
    TOTAL,
    FormatError,
    Imported,
    Quantity,
    Recorded,
    Result,
)
from tailwatch.core.formats.detect import FORMATS, read

__all__ = ["FORMATS", "TOTAL", "FormatError", "Imported", "Quantity", "Recorded", "Result", "read"]
