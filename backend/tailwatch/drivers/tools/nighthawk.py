import math

from tailwatch.drivers.model import Command, Driver, Job


def _command(job: Job) -> Command:
    options = {
        "--rps": max(1, round((job.rps or 0) / job.workers)),
        "--concurrency": job.workers,
        "--connections": job.connections // job.workers,
        "--duration": job.seconds,
        "--timeout": math.ceil(job.timeout_seconds),
        "--protocol": job.protocol,
        "--request-method": job.method,
        "--output-format": "json",
    }
    flags = [str(each) for option in options.items() for each in option]
    flags += ["--prefetch-connections", "--no-default-failure-predicates"]
    return Command([*flags, *job.header_flags("--request-header"), *job.args, job.url])


DRIVER = Driver(
    "nighthawk",
    "nighthawk_client",
    _command,
    takes=("rps", "method", "path", "headers", "timeout"),
    needs=("rps",),
    protocols=("http1", "http2", "http3"),
)
