from tailwatch.drivers.model import Command, Driver, Job


def _command(job: Job) -> Command:
    flags = ["-t", str(job.workers), "-l", str(job.connections // job.workers)]
    flags += ["-T", str(job.seconds), "--tls", job.tls_version or "any"]
    flags += ["-c", job.tls_cipher or "any", "--tickets", "on" if job.tls_resume else "off"]
    return Command([*flags, *job.args, job.variables["TARGET_HOST"], job.variables["TARGET_PORT"]])


DRIVER = Driver(
    "tls-perf",
    "tls-perf",
    _command,
    takes=("handshakes", "tls_version", "tls_cipher", "tls_resume"),
    needs=("handshakes",),
    latencies=(),
)
