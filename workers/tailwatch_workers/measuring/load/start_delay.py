"""How long before their common instant the generators are started, to start and connect."""

from tailwatch.core.quantities import MILLISECOND, SECOND

SHORTEST_NS = 30 * MILLISECOND
LONGEST_NS = 10 * SECOND


class Lead:
    """Grows with a late start, and shrinks again: one cold disk should not slow every round.

    Each late start doubles the wait before it shrinks, so a host that is always slow loses few.
    """

    def __init__(self) -> None:
        self.ns = SHORTEST_NS
        self._late_starts = 0
        self._punctual_starts = 0

    def was_late(self, by_ns: int) -> None:
        self.ns = min(self.ns + 2 * by_ns, LONGEST_NS)
        self._late_starts += 1
        self._punctual_starts = 0

    def was_punctual(self) -> None:
        self._punctual_starts += 1
        # The rest of a spoiled round, and both trials of its repeat, get the whole lead.
        if self._punctual_starts > 2**self._late_starts:
            self.ns = max(SHORTEST_NS, self.ns // 2)
