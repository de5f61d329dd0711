"""Which comparisons each kind of run makes, as a function of those it has made."""

from typing import cast

from tailwatch.adapters.git.repository import Repository
from tailwatch.apps.runs.models import Comparison, ComparisonPurpose, Run
from tailwatch.core.results.comparison import BisectionResult, Culprit
from tailwatch_workers.measuring.bisection import Purpose, Request, investigate
from tailwatch_workers.measuring.common.plan import Plan


def next_request(run: Run, repository: Repository | None) -> Request | None:
    assert run.head is not None
    if only_profiles(run):
        return None
    plan, head = Plan.model_validate(run.plan), run.head.sha
    done = {each.purpose: each for each in run.comparisons.all()}
    if "main" not in done:
        return Request("main", run.base.sha if run.base else None, head, plan)
    if run.investigates and repository:
        step = investigation_of(run, repository)
        if isinstance(step, Request):
            return step
    # Once for each lease, and last, since it needs a build that is known to run.
    checks = Comparison.objects.filter(lease=run.lease, purpose=ComparisonPurpose.NOISE_CHECK)
    check = plan.noise_check() if plan.checks_noise else None
    if check and not done["main"].outcome.error and not checks.exists():
        return Request("noise_check", head, head, check)
    return None


def investigation_of(run: Run, repository: Repository) -> Request | BisectionResult:
    assert run.base is not None
    assert run.head is not None
    made = run.comparisons.exclude(purpose=ComparisonPurpose.NOISE_CHECK)
    return investigate(
        repository.path_between(run.base.sha, run.head.sha),
        Plan.model_validate(run.plan),
        [(cast(Purpose, each.purpose), each.outcome) for each in made],
    )


def comparison_behind(run: Run, culprit: Culprit) -> Comparison:
    direct = run.comparisons.filter(purpose__in=(ComparisonPurpose.MAIN, ComparisonPurpose.PROBE))
    return direct.filter(base__sha=culprit.last_good, head__sha=culprit.commit).latest("id")


def only_profiles(run: Run) -> bool:
    """It was queued to profile another run's comparison, and makes none of its own."""
    return run.profiles.exclude(comparison__run=run).exists()
