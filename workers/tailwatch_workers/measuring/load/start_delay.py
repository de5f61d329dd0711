"""How long generators get to launch and connect before the instant at which they all begin."""

from tailwatch.core.quantities import MILLISECOND, SECOND

SHORTEST_NS = 30 * MILLISECOND
LONGEST_NS = 10 * SECOND


class StartDelay:
    """Grows after a late start, and shrinks again so that one cold disk does not slow all rounds.

    Each late start doubles the wait before it shrinks, so an always slow host spoils few rounds.
    """

    def __init__(self) -> None:
        self.ns = SHORTEST_NS
        self._late_starts = 0
        self._on_time_starts = 0

    def was_late(self, by_ns: int) -> None:
        self.ns = min(self.ns + 2 * by_ns, LONGEST_NS)
        self._late_starts += 1
        self._on_time_starts = 0

    def was_on_time(self) -> None:
        self._on_time_starts += 1
        # Keep the full delay for the rest of a spoiled round, and for both trials of its repeat.
        if self._on_time_starts > 2**self._late_starts:
            self.ns = max(SHORTEST_NS, self.ns // 2)
