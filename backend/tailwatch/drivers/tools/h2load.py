from tailwatch.drivers.model import DEFAULT_STREAMS, STDOUT, Command, Driver, Job


def _command(job: Job) -> Command:
    flags = [f"-t{job.workers}", f"-c{job.connections}", f"-D{job.seconds}"]
    flags += ["--h1"] if job.protocol == "http1" else [f"-m{DEFAULT_STREAMS}"]
    flags += [f"-N{round(1000 * job.timeout_seconds)}ms", *job.header_flags("-H")]
    flags += ["-H", f":method: {job.method}"]
    if job.rps:
        flags.append(f"--rps={job.rps / job.connections:.9f}")
    if job.body_file:
        flags.append(f"--data={job.body_file}")
    if not job.samples:
        return Command([*flags, *job.args, job.url])
    log = f"--log-file={job.folder}/samples"
    return Command([*flags, log, *job.args, job.url], results=[STDOUT, "samples"])


DRIVER = Driver(
    "h2load",
    "h2load",
    _command,
    takes=("rps", "method", "path", "headers", "body", "body_size", "timeout"),
    protocols=("http1", "http2"),
    samples=True,
    latencies=("mean", "max"),
)
