"""Shares a worker's threads, so that no queue, project or slow endpoint starves another."""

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
class Contact:
    """The outside service that a step waits on, and the project that it does so for."""

    endpoint: Hashable
    project: Hashable


@dataclass(frozen=True)
class _Job:
    queue: str
    step: Step
    contact: Contact | None


class Lanes:
    """Half of the threads, or one for each queue if that is more, are kept in equal shares.

    Within a queue, an endpoint has one step at a time. The last free thread goes neither to a
    project that has one already, nor to a slow endpoint while another slow one has a thread.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy = Counter[str]()
        self._contacts = defaultdict[str, list[Contact]](list)
        self._slow_until: dict[Hashable, float] = {}
        self._waiting: dict[Hashable, _Job] = {}
        self.lay_out(1, ())

    def lay_out(self, threads: int, queues: Iterable[str]) -> None:
        self._threads, self._queues = threads, set(queues)
        self._share = max(1, threads // (2 * len(self._queues) or 1))

    def run(self, queue: str, key: Hashable, step: Step, contact: Contact | None = None) -> bool:
        """False at once if it has to wait. The next thread that may will then do it."""
        offered = _Job(queue, step, contact)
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
        """The scheduler announces them again."""
        with self._lock:
            self._waiting.clear()

    def _room(self, queue: str) -> int:
        kept = sum(max(0, self._share - self._busy[each]) for each in self._queues - {queue})
        return max(self._share - self._busy[queue], self._threads - self._busy.total() - kept)

    def _is_slow(self, contact: Contact | None) -> bool:
        return contact is not None and self._slow_until.get(contact.endpoint, 0) > time.monotonic()

    def _may_begin(self, job: _Job) -> bool:
        room, contact, others = self._room(job.queue), job.contact, self._contacts[job.queue]
        if contact is None or room < 1:
            return room > 0
        if any(other.endpoint == contact.endpoint for other in others):
            return False
        joins_slow = self._is_slow(contact) and any(map(self._is_slow, others))
        return room > 1 or not (joins_slow or self._project_load(job))

    def _project_load(self, job: _Job) -> int:
        project = job.contact and job.contact.project
        return sum(other.project == project for other in self._contacts[job.queue])

    def _begin(self, job: _Job) -> _Job:
        self._busy[job.queue] += 1
        if job.contact:
            self._contacts[job.queue].append(job.contact)
        return job

    def _end(self, job: _Job, seconds: float) -> None:
        self._busy[job.queue] -= 1
        if job.contact:
            self._contacts[job.queue].remove(job.contact)
            if seconds >= SLOW_SECONDS:
                now = time.monotonic()
                self._slow_until = {key: end for key, end in self._slow_until.items() if end > now}
                self._slow_until[job.contact.endpoint] = now + REMEMBER_SLOW_SECONDS

    def _next(self) -> _Job | None:
        def rank(key: Hashable) -> tuple[int, bool, int]:
            job = self._waiting[key]
            return self._busy[job.queue], self._is_slow(job.contact), self._project_load(job)

        ready = [key for key, job in self._waiting.items() if self._may_begin(job)]
        return self._begin(self._waiting.pop(min(ready, key=rank))) if ready else None
