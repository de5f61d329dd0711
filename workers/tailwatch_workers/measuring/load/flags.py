"""A load's keys as the generator's flags. A spec gives totals, and flags are for each worker."""

import math
from collections.abc import Iterator

from tailwatch.core.quantities import MILLISECOND
from tailwatch.core.spec.load import DEFAULT_STREAMS, Load
from tailwatch.core.spec.load_parts import Capacity, Expect, Replay

# Closing idle connections is work for the target, and frees the memory that is to be read. So they
# outlast the window, the other loads' last replies and the last reading.
IDLE_LINGER_NS = 300 * MILLISECOND


def load_flags(load: Load, hosts_sharing: int) -> list[str]:
    workers = load.workers * hosts_sharing
    flags = [f"--concurrency={load.workers}", f"--timeout={load.timeout}ns", *_route_flags(load)]
    if load.idle:
        return [
            *flags,
            "--rps=0",
            f"--idle-connections={math.ceil(load.idle.connections / workers)}",
            f"--idle-rate={load.idle.rate / workers:.9f}",
            f"--idle-linger={IDLE_LINGER_NS}ns",
        ]
    connections = math.ceil(load.connections / workers)
    flags += [f"--connections={connections}", f"--request-timeout={load.timeout}ns"]
    flags += _pacing_flags(load, workers)
    if load.handshakes:
        return [*flags, "--handshakes"]
    return [*flags, *_request_flags(load, connections)]


def _route_flags(load: Load) -> Iterator[str]:
    if load.tls_version:
        yield f"--tls-version={load.tls_version}"
    if load.tls_cipher:
        yield f"--tls-cipher={load.tls_cipher}"
    if load.tls_group:
        yield f"--tls-group={load.tls_group}"
    if load.tls_resume:
        yield "--tls-resume"
    if load.sources:
        yield from (f"--source-address={address}" for address in load.sources.addresses)
        if load.sources.interface:
            yield f"--source-interface={load.sources.interface}"
    if load.link_speed:
        yield f"--link-speed={load.link_speed}"


def _pacing_flags(load: Load, workers: int) -> Iterator[str]:
    if not load.follows_a_recording:
        yield f"--rps={'max' if load.rps is None else f'{load.rps / workers:.9f}'}"
    if load.arrival != "even":
        yield f"--arrival={load.arrival}"
    if load.loop == "open":
        yield "--open-loop"
    if load.capacity:
        yield from _capacity_flags(load.capacity, workers)


def _request_flags(load: Load, connections: int) -> Iterator[str]:
    yield f"--max-active-requests={connections * (load.streams if load.has_streams else 1)}"
    if load.streams != DEFAULT_STREAMS:
        yield f"--max-concurrent-streams={load.streams}"
    yield f"--protocol={load.protocol}"
    yield f"--request-method={load.method}"
    yield "--prefetch-connections"
    if load.body_size is not None:
        yield f"--request-body-size={load.body_size}"
    if load.shape and load.shape.chunks:
        yield f"--request-body-size={load.shape.body_bytes}"
        yield f"--request-chunk-size={load.shape.chunk_size}"
    if load.expect:
        yield from _check_flags(load.expect)
    if load.replay:
        yield from _replay_flags(load.replay, is_timed=load.follows_a_recording)
    if load.trace:
        yield f"--trace-sample={_percent(load.trace.sample)}"


def _check_flags(expect: Expect) -> Iterator[str]:
    if expect.status:
        yield f"--expect-status={','.join(map(str, expect.status))}"
    if expect.body is not None:
        yield f"--expect-body={expect.body}"
    for flag, fields in (("header", expect.headers), ("trailer", expect.trailers)):
        for name, value in fields.items():
            yield f"--expect-{flag}={name}" + ("" if value is None else f": {value}")
    if expect.grpc_status:
        yield f"--expect-grpc-status={','.join(map(str, expect.grpc_status))}"


def _replay_flags(replay: Replay, *, is_timed: bool) -> Iterator[str]:
    # A file that ran out would leave the other loads alone with the target.
    yield "--replay-loop"
    yield f"--replay-speed={replay.speed:.9f}" if is_timed else "--replay-untimed"
    if replay.format:
        yield f"--replay-format={replay.format}"
    if replay.allow:
        yield f"--replay-allow={','.join(replay.allow)}"
    if replay.origin:
        yield f"--replay-origin={replay.origin}"


def _capacity_flags(capacity: Capacity, workers: int) -> Iterator[str]:
    limits = (
        f"errors<{_percent(limit)}" if metric == "error_rate" else f"{metric}<{limit}ns"
        for metric, limit in capacity.limits.items()
    )
    yield f"--capacity={','.join(limits)}"
    yield f"--capacity-steps={capacity.steps}"
    if capacity.max_rps:
        yield f"--capacity-max={capacity.max_rps / workers:.9f}"


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.9f}%"
