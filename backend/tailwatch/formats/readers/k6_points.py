"""k6's log of samples: --out json or --out csv."""

import re
from datetime import datetime

from pydantic import BaseModel, Field

from tailwatch.formats import figures
from tailwatch.formats.collector import Collector
from tailwatch.formats.documents import checked, checked_line
from tailwatch.formats.model import FormatError
from tailwatch.formats.request_log import RequestLog
from tailwatch.formats.source import Reader, Source
from tailwatch.formats.table import Table

_METRIC = "http_req_duration"
_LINE = re.compile(r'^\{(?=.{0,5000}?"data": ?\{).{0,5000}?"type": ?"(?:Metric|Point)"', re.M)
_TABLE = Table("metric_name", "timestamp", "metric_value")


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
    expected = tags.get("expected_response", "").lower()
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
    if not re.fullmatch(r"[0-9]{11,19}", stamp):
        return stamp
    return float(f"{stamp[:10]}.{stamp[10:]}")


def _read_csv(source: Source, out: Collector) -> None:
    log = RequestLog(unit_ns=1)
    for row in _TABLE.rows(source):
        if row.get("metric_name") == _METRIC:
            time = _in_seconds(row.get("timestamp") or "")
            fields = {"time": time, "value": row.get("metric_value"), "tags": row}
            _add(checked(_Data, fields), log)
    out.warn("k6's CSV has whole seconds by default, which makes a short run's throughput rough.")
    _report(log, out)


def _report(log: RequestLog, out: Collector) -> None:
    log.report(out)
    if not log.slots:
        raise FormatError(f"it has no points of {_METRIC}: import k6's summary instead")


JSON = Reader("k6", lambda source: _LINE.search(source.text), _read_json, streams=True)
CSV = Reader("k6", _TABLE.header, _read_csv, streams=True)
