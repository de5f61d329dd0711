"""Whether head answers as base does. A build that does less work is not a faster one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from tailwatch.core.results.replies import STATUS_CLASSES, Replies
from tailwatch.core.results.rounds import SIDES, Round
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.stats.differences import is_mean_positive, is_share_higher
from tailwatch.core.units import Unit, format_value
from tailwatch_workers.measuring.rounds.error_rates import MAX_EXTRA_ERRORS

NAMES_SHOWN = 3
# A timestamp or an id may be a few bytes shorter, which is much of a tiny reply.
LEAST_BYTES = 8
# Beyond this the replies are no longer a smaller form of base's, but something else.
GUTTED_SIZE = 0.02
# A fall this large needs no test of significance, given enough replies to rule out bad luck.
OBVIOUS_SIZE, OBVIOUS_REPLIES = 0.1, 100


class Kind(IntEnum):
    """The gravest first."""

    ERRORS = 1
    OTHER_WORK = 2
    LESS_WORK = 3
    MENDED = 4
    MORE_WORK = 5


@dataclass(frozen=True)
class ReplyChange:
    kind: Kind
    subject: str
    text: str


@dataclass(frozen=True)
class _Tolerance:
    status_share: float
    size: float


_SAME_REQUESTS = _Tolerance(status_share=0.01, size=0.1)
# Flat out, the faster side gets further through a recording, and so answers other requests.
_OTHER_REQUESTS = _Tolerance(status_share=0.2, size=0.5)


def reply_changes(scenario: Scenario, rounds: Sequence[Round]) -> list[ReplyChange]:
    """The gravest first. The whole scenario's is left out where named requests explain it."""
    by_subject: dict[str, list[tuple[Replies, Replies]]] = {}
    for base, head in ((each.trials[side].replies for side in SIDES) for each in rounds):
        for subject in sorted(base.keys() & head.keys()):
            by_subject.setdefault(subject, []).append((base[subject], head[subject]))
    drifts = any((e.replay or e.request_source) and not e.is_paced for e in scenario.load)
    tolerance = _OTHER_REQUESTS if drifts else _SAME_REQUESTS
    changes = [
        change
        for subject, pairs in by_subject.items()
        if (change := next(_changes_of(subject, pairs, tolerance), None))
    ]
    named = {each.kind for each in changes if each.subject}
    kept = (each for each in changes if each.subject or each.kind not in named)
    return sorted(kept, key=lambda each: each.kind)


def describe(changes: Sequence[ReplyChange]) -> str:
    more = len(changes) - NAMES_SHOWN
    texts = [each.text for each in changes[:NAMES_SHOWN]]
    return " ".join(texts + [f"The replies to {more} more names changed too."] * (more > 0))


def _changes_of(
    subject: str, pairs: Sequence[tuple[Replies, Replies]], tolerance: _Tolerance
) -> Iterator[ReplyChange]:
    base, head = (Replies.total(side) for side in zip(*pairs, strict=True))
    if not (base.sent and head.sent):
        return
    to = f" to {subject}" if subject else ""
    base_fails, head_fails = base.failed / base.sent, head.failed / head.sent
    if abs(head_fails - base_fails) > MAX_EXTRA_ERRORS:
        # Error pages say nothing of the other replies. `ErrorRates` judges the whole scenario's.
        is_more = is_share_higher(head.failed, head.sent, base.failed, base.sent)
        if subject and is_more and head_fails - base_fails > tolerance.status_share:
            text = f"{head_fails:.1%} of head's requests named {subject} fail"
            yield ReplyChange(Kind.ERRORS, subject, f"{text}, against {base_fails:.1%} of base's.")
        if is_more or is_share_higher(base.failed, base.sent, head.failed, head.sent):
            return
    shrank = _is_smaller(head, base, [(h, b) for b, h in pairs], tolerance)
    grew = _is_smaller(base, head, pairs, tolerance)
    before, after = (format_value(each.mean_size, Unit.BYTES) for each in (base, head))
    if gained := _statuses_gained(base, head, tolerance):
        is_mended = gained == ["2xx"] and grew and (head.mean_size or 0) > 2 * (base.mean_size or 0)
        text = f"Head's replies{to} are {_statuses(head)}, and base's {_statuses(base)}."
        yield ReplyChange(Kind.MENDED if is_mended else Kind.OTHER_WORK, subject, text)
    elif shrank:
        kind = Kind.OTHER_WORK if _is_gutted(head, base) else Kind.LESS_WORK
        text = f"Head's replies{to} are smaller: {after} on average, against base's {before}."
        yield ReplyChange(kind, subject, text)
    elif grew:
        text = f"Head's replies{to} are larger: {after} on average, against base's {before}."
        yield ReplyChange(Kind.MORE_WORK if base.bytes else Kind.MENDED, subject, text)


def _statuses_gained(base: Replies, head: Replies, tolerance: _Tolerance) -> list[str]:
    """The classes of status that head gives more often."""
    # A failed request that got a reply has a status too, and a few of those are borne.
    borne = max(each.failed / each.sent for each in (base, head))
    gained = []
    for status in STATUS_CLASSES:
        before, after = (each.statuses.get(status, 0) for each in (base, head))
        if is_share_higher(after, head.count, before, base.count):
            rise = after / head.count - before / base.count
            gained += [status] * (rise > tolerance.status_share + min(borne, MAX_EXTRA_ERRORS))
    return gained


def _is_smaller(
    one: Replies, other: Replies, pairs: Sequence[tuple[Replies, Replies]], tolerance: _Tolerance
) -> bool:
    size, other_size = one.mean_size, other.mean_size
    if size is None or not other_size:
        return False
    if size and other_size - size <= max(tolerance.size * other_size, LEAST_BYTES):
        return False
    sizes = [(first.mean_size, second.mean_size) for first, second in pairs]
    differences = [b - a for a, b in sizes if a is not None and b is not None]
    is_obvious = size < OBVIOUS_SIZE * other_size and min(one.count, other.count) >= OBVIOUS_REPLIES
    is_in_every_round = len(differences) > 1 and min(differences) > 0
    return (is_obvious and is_in_every_round) or is_mean_positive(differences)


def _is_gutted(head: Replies, base: Replies) -> bool:
    return (head.mean_size or 0) < GUTTED_SIZE * (base.mean_size or 0)


def _statuses(replies: Replies) -> str:
    """Such as `3xx`, or `90.0% 2xx and 10.0% 3xx`."""
    if len(replies.statuses) == 1:
        return next(iter(replies.statuses))
    counts = sorted(replies.statuses.items())
    return " and ".join(f"{count / replies.count:.1%} {status}" for status, count in counts)
