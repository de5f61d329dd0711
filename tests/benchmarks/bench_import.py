"""Time and peak memory to read a large JMeter log, and how soon a file past a limit is refused.

Usage: bench_import.py [MEGABYTES]

It writes a log of that size, 1,000 by default, in the temporary folder.
"""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

MB = 1_000_000
MEMORY_BAR_MB = 200
LABELS = 50
HEADER = (
    "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,"
    "failureMessage,bytes,sentBytes,grpThreads,allThreads,URL,Latency,IdleTime,Connect\n"
)
# ru_maxrss would begin at the parent's size.
READ = """
import json, re, sys
from tailwatch.core.formats import FormatError, read
try:
    found = read(open(sys.argv[1], "rb"), "it").results[0].metrics["requests"].value
except FormatError as error:
    found = str(error)
peak = re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([found, int(peak) * 1024]))
"""


def block(rng, rows=10_000):
    """Rows whose timestamps begin with a mark. One in 200 fails, with a message of two lines."""
    elapsed = rng.lognormal(4, 1.5, rows).astype(int)
    lines = []
    for row, (ms, label) in enumerate(zip(elapsed, rng.integers(LABELS, size=rows), strict=True)):
        result = "true," if row % 200 else 'false,"Expected ""ok"",\nbut got nothing"'
        lines.append(
            f"@{row:04},{ms},page {label},200,OK,Shoppers 1-{row % 64},text,{result},"
            f"{2000 + row},120,64,64,http://127.0.0.1:8080/page/{label},{ms},0,0\n"
        )
    return "".join(lines)


def write_log(file, size):
    rng = np.random.default_rng(2024)
    blocks = [block(rng) for _ in range(20)]
    written, rows = file.write(HEADER.encode()), 0
    while written < size:
        number = rows // 10_000
        text = blocks[number % len(blocks)].replace("@", str(179_000_000 + number))
        written += file.write(text.encode())
        rows += 10_000
    return rows


def measure(path):
    started = time.perf_counter()
    output = subprocess.run([sys.executable, "-c", READ, path], check=True, stdout=subprocess.PIPE)
    found, peak = json.loads(output.stdout)
    return found, time.perf_counter() - started, peak / MB


def logs(path, size):
    print(f"| JMeter log | Rows | Seconds | MB a second | Peak MB (bar: {MEMORY_BAR_MB}) |")
    print("|---|---|---|---|---|")
    peaks = []
    for name, opened in (("CSV", open), ("gzip", partial(gzip.open, compresslevel=1))):
        with opened(path, "wb") as file:
            rows = write_log(file, size)
        found, seconds, peak = measure(path)
        assert found == rows, found
        speed = size / MB / seconds
        print(
            f"| {size // MB:,} MB, {name} | {rows:,} | {seconds:.1f} | {speed:.0f} | {peak:.0f} |"
        )
        peaks.append(peak)
    return max(peaks)


def refusals(path):
    cases = {
        "5 GB": lambda file: file.truncate(5_000 * MB),
        "gzip that unpacks to 5 GB": lambda file: file.write(gzip.compress(b" " * MB) * 5_000),
        "100 MB that is no log": lambda file: file.write(b"some line\n" * 10 * MB),
        "JSON 100,000 deep": lambda file: file.write(b'{"a":' * 100_000),
    }
    print("\n| Refused | Seconds | Peak MB |")
    print("|---|---|---|")
    for name, write in cases.items():
        with path.open("wb") as file:
            write(file)
        found, seconds, peak = measure(path)
        assert "limit" in str(found), found
        print(f"| {name} | {seconds:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    megabytes = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000
    with tempfile.TemporaryDirectory() as folder:
        highest = logs(Path(folder, "log"), megabytes * MB)
        refusals(Path(folder, "log"))
    sys.exit(highest > MEMORY_BAR_MB)
