"""Other tools' result files. docs/reference/result-formats.md says which the real tool wrote."""

import io
from pathlib import Path

import pytest

from tailwatch.core.formats import FormatError, read

FOLDER = Path(__file__).parent.parent / "backend" / "formats" / "samples"
SAMPLES = {path.name: path.read_text(encoding="utf-8") for path in sorted(FOLDER.iterdir())}


def imported(content, format=None, name="results"):
    data = content.encode() if isinstance(content, str) else content
    return read(io.BytesIO(data), name, format)


def values(content, format=None):
    """Each result's metrics by name, without units."""
    return {
        result.name: {name: quantity.value for name, quantity in result.metrics.items()}
        for result in imported(content, format).results
    }


def refusal(content, format=None):
    with pytest.raises(FormatError) as caught:
        imported(content, format)
    return str(caught.value)


def changed(sample, old, new):
    assert old in SAMPLES[sample]
    return SAMPLES[sample].replace(old, new)


def assert_has(metrics, **expected):
    """None stands for a metric that must be absent."""
    assert {name: metrics.get(name) for name in expected} == pytest.approx(expected)
