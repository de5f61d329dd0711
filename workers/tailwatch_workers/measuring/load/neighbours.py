"""Keeps the target's CPUs awake, and finds out when other programs (neighbours) used them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tailwatch_workers.hosts.host import CHUNK_BYTES, Host
from tailwatch_workers.measuring.load.samples import Span

_PROCESS = "awake"
_FOR_EVER = 2**62


class Neighbours:
    """Reads what `tailwatch-agent keep-awake --watch-neighbours` prints."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._offset = 0
        self._reported_until: dict[int, int] = {}

    def disturbances(self, clock_offset: int) -> list[Span]:
        """The disturbances since the last call.

        Time that the agent has not yet reported counts as disturbed, because a neighbour that still
        has the CPU also keeps the agent from reporting.
        """
        spans = []
        for line in self._new_lines():
            fields = line.split()
            if len(fields) == 3 and all(each.isdigit() for each in fields):
                cpu, since, until = map(int, fields)
                self._reported_until[cpu] = until
                if since < until:
                    spans.append((since, until))
        spans += [(until, _FOR_EVER) for until in self._reported_until.values()]
        return [(since - clock_offset, until - clock_offset) for since, until in spans]

    def _new_lines(self) -> Iterator[bytes]:
        log = self._host.log_path(_PROCESS)
        while text := self._host.read_lines(log, self._offset, CHUNK_BYTES):
            self._offset += len(text)
            yield from text.splitlines()
            if len(text) < CHUNK_BYTES // 2:  # Only a nearly full read can have left more behind.
                return


@contextmanager
def keeping_awake(
    host: Host, cpus: Sequence[int], deadline_ns: int, *, watch: bool
) -> Iterator[Neighbours]:
    argv = (host.places.binaries / "tailwatch-agent", "keep-awake")
    with host.stopping(_PROCESS):
        flags = ["--watch-neighbours"] if watch else []
        host.spawn(_PROCESS, [*argv, *flags], cpus=cpus, deadline_ns=deadline_ns, confined=False)
        yield Neighbours(host)
