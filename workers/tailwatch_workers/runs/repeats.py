"""Repeats a regression until that decides it, and reports it as unconfirmed if nothing does."""

from tailwatch.adapters.git.process import GitError
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.confirmation import MAX_REPEATS, Confirmation, confirmation_of
from tailwatch.apps.runs.models import ComparisonPurpose, Run, RunKind
from tailwatch.apps.runs.queue import enqueue_follow_up
from tailwatch.apps.triage.lifecycle import record_finding
from tailwatch.core.results.comparison import Culprit, MetricChange
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.runs.commits import mirror_of
from tailwatch_workers.runs.old_culprits import report_culprit
from tailwatch_workers.runs.unpaired import has_recovered_since, is_unpaired, unpaired_culprit

NOT_BISECTED = "Only a confirmed regression is bisected."


def queue_repeat(
    first: Run, kind: RunKind, metrics: list[MetricChange], *, off_branch: bool = False
) -> None:
    assert first.head is not None
    plan = Plan.model_validate(first.plan).narrowed_to(metrics).model_dump(mode="json")
    # A running service's repeat is a new observation.
    ref, head = (first.ref, None) if first.project.is_service else (first.head.sha, first.head)
    enqueue_follow_up(
        first, ref, kind=kind, base=first.base, head=head, plan=plan, off_branch=off_branch
    )


def conclude_repeat(repeat: Run) -> None:
    """Call it once the repeat has finished, or has failed for whatever reason."""
    first, confirmation = repeat.parent, confirmation_of(repeat)
    if first is None or confirmation is None or confirmation.last_repeat != repeat:
        return
    # In a range, the undecided metrics may have another culprit than the confirmed ones.
    is_open = confirmation.undecided and (
        repeat.kind == RunKind.BISECTION or not confirmation.confirmed
    )
    if is_open and len(confirmation.repeats) < MAX_REPEATS:
        kind = RunKind(repeat.kind)
        queue_repeat(first, kind, confirmation.undecided, off_branch=repeat.off_branch)
        return
    first.store(head_in_doubt=first.base is not None and confirmation.result.suspect)
    if is_open and not (first.pull_request_id or repeat.off_branch) and _is_on_its_branch(first):
        _record_unconfirmed(first, confirmation)


def _is_on_its_branch(run: Run) -> bool:
    assert run.head is not None
    if run.branch:
        return run.project.refs.filter(name=f"refs/heads/{run.branch}").exists()
    return Commit.objects.filter(id=run.head.id, on_branch=True).exists()


def _record_unconfirmed(first: Run, confirmation: Confirmation) -> None:
    assert first.head is not None
    if is_unpaired(first):
        culprit, good, bad = unpaired_culprit(first, confirmation.undecided)
    else:
        assert first.base is not None
        good, bad = first.base, first.head
        metrics = sorted(confirmation.undecided, key=lambda metric: -abs(metric.change or 0))
        culprit = Culprit(commit=bad.sha, last_good=good.sha, candidates=[], metrics=metrics)
    if not first.project.is_service and good != bad:
        culprit.candidates = _commits_after(good, bad)
        culprit.reason = NOT_BISECTED if bad.depth - good.depth > 1 else ""
    culprit.unconfirmed, culprit.unconfirmed_reason = True, confirmation.reason
    comparison = first.comparisons.get(purpose=ComparisonPurpose.MAIN)
    if not culprit.unpaired:
        report_culprit(culprit, comparison)
    elif not has_recovered_since(first, culprit, comparison, bad):
        record_finding(culprit, comparison, (good, bad))


def _commits_after(good: Commit, bad: Commit) -> list[str]:
    """The repeats may have failed for want of the repository, which must not lose the finding."""
    try:
        return mirror_of(bad.project).path_between(good.sha, bad.sha)[1:]
    except GitError:
        return [bad.sha] if bad.depth - good.depth == 1 else []
