"""Shares a worker's threads between its queues, so that the long steps of one starve no other."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable

logger = logging.getLogger(__name__)

Step = Callable[[], None]


class Lanes:
    """Half of the threads, or one for each queue if that is more, are kept in equal shares."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy = Counter[str]()
        self._waiting = defaultdict[str, dict[Hashable, Step]](dict)
        self.lay_out(1, ())

    def lay_out(self, threads: int, queues: Iterable[str]) -> None:
        self._threads, self._queues = threads, set(queues)
        self._share = max(1, threads // (2 * len(self._queues) or 1))

    def run(self, queue: str, key: Hashable, step: Step) -> bool:
        """False at once if it has to wait. The next thread that may will then do it."""
        with self._lock:
            if not self._has_room(queue):
                self._waiting[queue][key] = step
                return False
            self._waiting[queue].pop(key, None)
            self._busy[queue] += 1
        turn: tuple[str, Step] | None = queue, step
        while turn:
            queue, step = turn
            try:
                step()
            except Exception:
                logger.exception("A step of the queue %s crashed", queue)
            turn = self._after(queue)
        return True

    def drop_waiting(self) -> None:
        """The scheduler announces them again."""
        with self._lock:
            self._waiting.clear()

    def _has_room(self, queue: str) -> bool:
        kept = sum(max(0, self._share - self._busy[each]) for each in self._queues - {queue})
        return self._busy[queue] < self._share or self._busy.total() + kept < self._threads

    def _after(self, done: str) -> tuple[str, Step] | None:
        with self._lock:
            self._busy[done] -= 1
            for queue in sorted(self._waiting, key=self._busy.__getitem__):
                if (steps := self._waiting[queue]) and self._has_room(queue):
                    self._busy[queue] += 1
                    return queue, steps.pop(next(iter(steps)))
        return None
