"""k6's log of samples: --out json or --out csv."""

import csv
import re
from datetime import datetime

from pydantic import BaseModel, Field

from tailwatch.formats import figures
from tailwatch.formats.collector import Collector
from tailwatch.formats.documents import checked, checked_line
from tailwatch.formats.model import FormatError
from tailwatch.formats.request_log import RequestLog
from tailwatch.formats.source import Reader, Source, truncated

_METRIC = "http_req_duration"
_DECLARED = re.compile(r'^\{.{0,2000}?"type": ?"(?:Metric|Point)".{0,20}?"data"', re.M)
_HEADER = re.compile(r"^metric_name,timestamp,metric_value,.*", re.M)


class _Data(BaseModel):
    time: datetime
    value: float = Field(ge=0, lt=1e12)
    tags: dict[str, str] | None = None


class _AnyObject(BaseModel):
    pass


class _Point(BaseModel):
    metric: str
    data: _Data


def _add(data: _Data, log: RequestLog) -> None:
    tags, elapsed = data.tags or {}, round(data.value * figures.MS)
    expected = tags.get("expected_response")
    succeeded = expected == "true" if expected else figures.is_success(tags.get("status", "200"))
    # A point is stamped when its request ends.
    started = round(data.time.timestamp() * figures.SECOND) - elapsed
    log.add_row((started, elapsed, tags.get("name", ""), succeeded, False, 0))


def _read_json(source: Source, out: Collector) -> None:
    log, last = RequestLog(unit_ns=1), ("", 0)
    for number, line in enumerate(source.lines(), 1):
        last = (line, number) if line.startswith("{") else last
        if f'"{_METRIC}"' in line and '"Point"' in line:
            point = checked_line(_Point, line, number)
            if point.metric == _METRIC:
                _add(point.data, log)
    checked_line(_AnyObject, *last)
    _report(log, out)


def _in_seconds(stamp: str) -> str | float:
    """Its time format may be milli-, micro- or nanoseconds since 1970."""
    return int(stamp) / 10 ** (len(stamp) - 10) if re.fullmatch(r"[0-9]{11,19}", stamp) else stamp


def _read_csv(source: Source, out: Collector) -> None:
    header, log = _HEADER.search(source.text), RequestLog(unit_ns=1)
    assert header
    names = header[0].strip().split(",")
    for number, line in enumerate(source.lines(), 1):
        if re.match(r"\w++,\d", line) and line.count(",") < len(names) - 1:
            raise truncated(f"line {number:,} is not whole")
        if line.startswith(f"{_METRIC},"):
            try:
                tags = dict(zip(names, next(csv.reader([line])), strict=False))
            except csv.Error as error:
                raise FormatError(f"line {number:,} is damaged: {error}") from None
            fields = {
                "time": _in_seconds(tags.get("timestamp", "")),
                "value": tags.get("metric_value"),
            }
            _add(checked(_Data, {**fields, "tags": tags}), log)
    out.warn("k6's CSV has whole seconds by default, which makes a short run's throughput rough.")
    _report(log, out)


def _report(log: RequestLog, out: Collector) -> None:
    log.report(out)
    if not log.slots:
        raise FormatError(f"it has no points of {_METRIC}: import k6's summary instead")


JSON = Reader("k6", lambda source: _DECLARED.search(source.text), _read_json, streams=True)
CSV = Reader("k6", lambda source: _HEADER.search(source.text), _read_csv, streams=True)
