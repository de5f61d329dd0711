"""Checks that head responds as base does, because a build that does less work is not faster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from tailwatch.core.results.replies import MAX_EXTRA_ERRORS, STATUS_CLASSES, Replies
from tailwatch.core.results.rounds import SIDES, Round
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.stats.differences import is_mean_positive, is_share_higher
from tailwatch.core.units import Unit, format_value

NAMES_SHOWN = 3
# A timestamp or an id may be a few bytes shorter, which is a large share of a tiny response.
LEAST_BYTES = 8
# Below this share of base's size, a response is not a smaller form of base's but something else.
EMPTY_SIZE_SHARE = 0.02
# A fall this large needs no test of significance, given enough replies to rule out bad luck.
OBVIOUS_SIZE, OBVIOUS_REPLIES = 0.1, 100


class ChangeKind(IntEnum):
    """The kinds of change, the most serious first."""

    ERRORS = 1
    OTHER_WORK = 2
    LESS_WORK = 3
    FIXED = 4
    MORE_WORK = 5


@dataclass(frozen=True)
class ReplyChange:
    kind: ChangeKind
    subject: str
    text: str


@dataclass(frozen=True)
class _Tolerance:
    status_share: float
    size: float


_SAME_REQUESTS = _Tolerance(status_share=0.01, size=0.1)
# Under flat-out load the faster side gets further through a recording, so its requests differ.
_OTHER_REQUESTS = _Tolerance(status_share=0.2, size=0.5)


def reply_changes(scenario: Scenario, rounds: Sequence[Round]) -> list[ReplyChange]:
    """The changes, most serious first. Those of named requests replace the whole scenario's."""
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
    if more > 0:
        texts.append(f"The responses to {more} more named requests changed too.")
    return " ".join(texts)


def _changes_of(
    subject: str, pairs: Sequence[tuple[Replies, Replies]], tolerance: _Tolerance
) -> Iterator[ReplyChange]:
    base, head = (Replies.total(side) for side in zip(*pairs, strict=True))
    if not (base.sent and head.sent):
        return
    to = f" to {subject}" if subject else ""
    base_fails, head_fails = base.failed / base.sent, head.failed / head.sent
    if abs(head_fails - base_fails) > MAX_EXTRA_ERRORS:
        # Error pages distort the other checks. `ErrorRates` judges the whole scenario's errors.
        is_more = is_share_higher(head.failed, head.sent, base.failed, base.sent)
        if subject and is_more and head_fails - base_fails > tolerance.status_share:
            text = f"{head_fails:.1%} of head's requests named {subject} fail"
            text += f", against {base_fails:.1%} of base's."
            yield ReplyChange(ChangeKind.ERRORS, subject, text)
        if is_more or is_share_higher(base.failed, base.sent, head.failed, head.sent):
            return
    shrank = _is_smaller(head, base, [(h, b) for b, h in pairs], tolerance)
    grew = _is_smaller(base, head, pairs, tolerance)
    before, after = (format_value(each.mean_size, Unit.BYTES) for each in (base, head))
    if gained := _statuses_gained(base, head, tolerance):
        is_fixed = gained == ["2xx"] and grew and (head.mean_size or 0) > 2 * (base.mean_size or 0)
        text = f"Head's responses{to} are {_statuses(head)}, and base's {_statuses(base)}."
        yield ReplyChange(ChangeKind.FIXED if is_fixed else ChangeKind.OTHER_WORK, subject, text)
    elif shrank:
        kind = ChangeKind.OTHER_WORK if _is_nearly_empty(head, base) else ChangeKind.LESS_WORK
        text = f"Head's responses{to} are smaller: {after} on average, against base's {before}."
        yield ReplyChange(kind, subject, text)
    elif grew:
        text = f"Head's responses{to} are larger: {after} on average, against base's {before}."
        yield ReplyChange(ChangeKind.MORE_WORK if base.bytes else ChangeKind.FIXED, subject, text)


def _statuses_gained(base: Replies, head: Replies, tolerance: _Tolerance) -> list[str]:
    """The status classes that head returns more often than base."""
    # Failed requests have statuses too, so allow for a small share of them.
    tolerated = max(each.failed / each.sent for each in (base, head))
    gained = []
    for status in STATUS_CLASSES:
        before, after = (each.statuses.get(status, 0) for each in (base, head))
        if is_share_higher(after, head.count, before, base.count):
            rise = after / head.count - before / base.count
            if rise > tolerance.status_share + min(tolerated, MAX_EXTRA_ERRORS):
                gained.append(status)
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


def _is_nearly_empty(head: Replies, base: Replies) -> bool:
    return (head.mean_size or 0) < EMPTY_SIZE_SHARE * (base.mean_size or 0)


def _statuses(replies: Replies) -> str:
    """Describe the statuses, as in `3xx` or `90.0% 2xx and 10.0% 3xx`."""
    if len(replies.statuses) == 1:
        return next(iter(replies.statuses))
    counts = sorted(replies.statuses.items())
    return " and ".join(f"{count / replies.count:.1%} {status}" for status, count in counts)
