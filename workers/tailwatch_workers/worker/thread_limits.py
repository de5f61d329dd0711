"""Shares a worker's threads, so that no queue, project or slow endpoint starves another.

Celery's pool and `ThreadPoolExecutor` serve in order of arrival, so one endpoint that hangs would
take every thread. tests/benchmarks/bench_thread_limits.py measures the difference.
"""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

# A step that takes this long marks its endpoint as slow, for longer than any delay between retries.
SLOW_SECONDS = 5
REMEMBER_SLOW_SECONDS = 2 * 3600

logger = logging.getLogger(__name__)

Step = Callable[[], None]


@dataclass(frozen=True)
class OutboundCall:
    """The outside service that a step waits on, and the project that it does so for."""

    endpoint: Hashable
    project: Hashable


@dataclass(frozen=True)
class _Job:
    queue: str
    step: Step
    call: OutboundCall | None


class ThreadLimiter:
    """Decides whether a step may start now, and otherwise holds it until a thread is free.

    - Half of the threads are reserved for the queues in equal shares, at least one each.
    - Within a queue, only one step at a time may call a given endpoint.
    - A queue's last free thread is kept from a project that already has one, and from a slow
      endpoint while another slow one has a thread.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy = Counter[str]()
        self._calls = defaultdict[str, list[OutboundCall]](list)
        self._slow_until: dict[Hashable, float] = {}
        self._waiting: dict[Hashable, _Job] = {}
        self.configure(1, ())

    def configure(self, threads: int, queues: Iterable[str]) -> None:
        self._threads, self._queues = threads, set(queues)
        self._share = max(1, threads // (2 * len(self._queues) or 1))

    def run(self, queue: str, key: Hashable, step: Step, call: OutboundCall | None = None) -> bool:
        """Returns False at once if the step must wait. A thread that finishes later runs it."""
        offered = _Job(queue, step, call)
        with self._lock:
            if not self._may_begin(offered):
                self._waiting[queue, key] = offered
                return False
            self._waiting.pop((queue, key), None)
            job: _Job | None = self._begin(offered)
        while job:
            began = time.monotonic()
            try:
                job.step()
            except Exception:
                logger.exception("A step of the queue %s crashed", job.queue)
            with self._lock:
                self._end(job, time.monotonic() - began)
                job = self._next()
        return True

    def drop_waiting(self) -> None:
        """Forgets the waiting steps, which the scheduler will announce again."""
        with self._lock:
            self._waiting.clear()

    def _free_threads(self, queue: str) -> int:
        kept = sum(max(0, self._share - self._busy[each]) for each in self._queues - {queue})
        return max(self._share - self._busy[queue], self._threads - self._busy.total() - kept)

    def _is_slow(self, call: OutboundCall | None) -> bool:
        return call is not None and self._slow_until.get(call.endpoint, 0) > time.monotonic()

    def _may_begin(self, job: _Job) -> bool:
        free, call, others = self._free_threads(job.queue), job.call, self._calls[job.queue]
        if call is None or free < 1:
            return free > 0
        if any(other.endpoint == call.endpoint for other in others):
            return False
        joins_slow = self._is_slow(call) and any(map(self._is_slow, others))
        return free > 1 or not (joins_slow or self._project_load(job))

    def _project_load(self, job: _Job) -> int:
        project = job.call and job.call.project
        return sum(other.project == project for other in self._calls[job.queue])

    def _begin(self, job: _Job) -> _Job:
        self._busy[job.queue] += 1
        if job.call:
            self._calls[job.queue].append(job.call)
        return job

    def _end(self, job: _Job, seconds: float) -> None:
        self._busy[job.queue] -= 1
        if job.call:
            self._calls[job.queue].remove(job.call)
            if seconds >= SLOW_SECONDS:
                now = time.monotonic()
                self._slow_until = {key: end for key, end in self._slow_until.items() if end > now}
                self._slow_until[job.call.endpoint] = now + REMEMBER_SLOW_SECONDS

    def _next(self) -> _Job | None:
        def rank(key: Hashable) -> tuple[int, bool, int]:
            job = self._waiting[key]
            return self._busy[job.queue], self._is_slow(job.call), self._project_load(job)

        ready = [key for key, job in self._waiting.items() if self._may_begin(job)]
        return self._begin(self._waiting.pop(min(ready, key=rank))) if ready else None
