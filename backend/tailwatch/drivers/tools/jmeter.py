from tailwatch.drivers.model import STDOUT, Command, Driver, Job

_SETTINGS = {
    "summariser.name": "summary",
    "jmeter.save.saveservice.output_format": "csv",
    "jmeter.save.saveservice.print_field_names": "true",
    "jmeter.save.saveservice.timestamp_format": "ms",
}


def _escaped(text: str) -> str:
    """As a Java properties file has it, which is not UTF-8."""
    units = memoryview(text.encode("utf-16")[2:]).cast("H")
    return "".join(chr(u) if u < 128 and chr(u).isalnum() else f"\\u{u:04x}" for u in units)


def _command(job: Job) -> Command:
    properties = _SETTINGS | job.variables
    properties |= {f"LOAD_HEADER_{name}": text for name, text in job.headers.items()}
    properties["LOAD_RPM"] = f"{60 * (job.rps or 0):.10g}"
    lines = "".join(f"{_escaped(name)}={_escaped(text)}\n" for name, text in properties.items())
    flags = ["-n", "-t", job.script or "", "-q", f"{job.folder}/load.properties"]
    flags += ["-j", f"{job.folder}/jmeter.log"]
    flags += ["-l", f"{job.folder}/samples.csv"] * job.samples
    return Command(
        [*flags, *job.args],
        results=["samples.csv" if job.samples else STDOUT],
        files={"load.properties": lines},
    )


DRIVER = Driver(
    "jmeter",
    "jmeter",
    _command,
    takes=("rps", "method", "path", "headers", "body", "body_size", "timeout"),
    protocols=("http1", "http2"),
    script="required",
    samples=True,
    latencies=("mean", "max"),
    headers_are_public=False,
)
