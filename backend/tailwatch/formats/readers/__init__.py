"""One file for each output mode of a tool."""

from tailwatch.formats.readers import (
    go_test,
    google_benchmark,
    h2load,
    jmeter_csv,
    jmeter_summary,
    jmeter_xml,
    k6,
    wrk,
)

# Where a file holds two outputs of one tool, the earlier reader has it, so the fuller comes first.
READERS = (
    k6.READER,
    wrk.WRK,
    wrk.WRK2,
    h2load.READER,
    jmeter_xml.READER,
    jmeter_csv.READER,
    jmeter_summary.READER,
    google_benchmark.READER,
    go_test.EVENTS,
    go_test.TEXT,
)
