from tailwatch.drivers.model import Driver
from tailwatch.drivers.tools import wrk

DRIVER = Driver(
    "wrk2",
    "wrk2",
    lambda job: wrk.command(job, f"-R{max(1, round(job.rps or 0))}"),
    takes=("rps", *wrk.DRIVER.takes),
    needs=("rps",),
    script="optional",
)
