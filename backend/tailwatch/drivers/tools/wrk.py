import math

from tailwatch.drivers.model import Command, Driver, Job

_PLAIN_SCRIPT = """
wrk.method = os.getenv("LOAD_METHOD")
if os.getenv("LOAD_BODY_FILE") ~= "" then
  wrk.body = io.open(os.getenv("LOAD_BODY_FILE"), "rb"):read("*a")
end
"""


def command(job: Job, *more: str) -> Command:
    flags = [f"-t{job.workers}", f"-c{job.connections}", f"-d{job.seconds}s", "--latency", *more]
    flags += [f"--timeout={math.ceil(job.timeout_seconds)}s", *job.header_flags("-H")]
    script = ["-s", job.script or f"{job.folder}/plain.lua"]
    return Command([*flags, *script, *job.args, job.url], files={"plain.lua": _PLAIN_SCRIPT})


DRIVER = Driver(
    "wrk",
    "wrk",
    command,
    takes=("method", "path", "headers", "body", "body_size", "timeout"),
    script="optional",
    latencies=("p50", "p90", "p99", "mean", "max"),
)
