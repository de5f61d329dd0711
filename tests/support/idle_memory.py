"""What idle connections cost the generator."""

import json
import re
import subprocess
import time
from pathlib import Path


def peak_memory(command, count):
    """The most bytes, apart from mapped files, that `command` took to open and hold `count`."""
    flags = f"--rps 0 --idle-connections {count} --duration 50 --idle-linger 300ms"
    flags += f" --termination-predicate upstream_cx_total:{count - 1} --output-format tailwatch"
    peak = 0
    with subprocess.Popen([*command, *flags.split()], stdout=subprocess.PIPE) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            time.sleep(0.02)
            if found := re.search(r"RssAnon:\s+(\d+)", status.read_text()):
                peak = max(peak, 1024 * int(found[1]))
        assert json.load(process.stdout)["sides"][0]["idle"]["held"] == count
    return peak
