from tailwatch.drivers.model import DEFAULT_STREAMS, Command, Driver, Job


def _limits(job: Job) -> dict[str, int]:
    """Each is for one worker. Its own default holds any protocol to 100 active requests."""
    connections = job.connections // job.workers
    if job.protocol == "http1":
        limits = {"--connections": connections, "--max-active-requests": connections}
    else:
        # It has no number of connections here, and opens one when the others are full.
        streams = connections * DEFAULT_STREAMS
        limits = {"--max-concurrent-streams": DEFAULT_STREAMS, "--max-active-requests": streams}
    # It refuses a flag that is given twice, so one in the spec's `args` takes the place of ours.
    return {flag: limit for flag, limit in limits.items() if flag not in job.args}


def _command(job: Job) -> Command:
    options = {
        "--rps": max(1, round((job.rps or 0) / job.workers)),
        "--concurrency": job.workers,
        "--duration": job.seconds,
        "--protocol": job.protocol,
        "--request-method": job.method,
        "--output-format": "json",
    }
    flags = [str(each) for option in (options | _limits(job)).items() for each in option]
    flags += ["--prefetch-connections"] if job.protocol == "http1" else []
    flags += ["--no-default-failure-predicates", *job.header_flags("--request-header")]
    return Command([*flags, *job.args, job.url])


DRIVER = Driver(
    "nighthawk",
    "nighthawk_client",
    _command,
    takes=("rps", "method", "path", "headers", "timeout"),
    needs=("rps",),
    protocols=("http1", "http2", "http3"),
    # Its --timeout is for connecting.
    times_out=False,
)
