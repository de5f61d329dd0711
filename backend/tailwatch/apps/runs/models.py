from collections.abc import Iterator
from datetime import timedelta
from typing import Self

from django.conf import settings
from django.db import models, transaction
from django.utils import timezone

from tailwatch.apps.common.steps import Stepped
from tailwatch.apps.triggers.models import RunOptions
from tailwatch.core.results import rounds as formats
from tailwatch.core.results.comparison import ComparisonResult


class RunKind(models.TextChoices):
    COMPARISON = "comparison"
    MEASUREMENT = "measurement"
    CONFIRMATION = "confirmation"
    BISECTION = "bisection"
    RECHECK = "recheck"
    SECOND_FLEET = "second_fleet"


class RunCause(models.TextChoices):
    PUSH = "push"
    TAG = "tag"
    PULL_REQUEST = "pull_request"
    SCHEDULE = "schedule"
    MANUAL = "manual"
    BACKFILL = "backfill"
    BASELINE = "baseline"
    FOLLOW_UP = "follow_up"


class RunState(models.TextChoices):
    QUEUED = "queued"
    PREPARING = "preparing"
    PROVISIONING = "provisioning"
    MEASURING = "measuring"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Run(Stepped, RunOptions):
    """A unit of queued work. docs/architecture.md has its states."""

    task = "advance_run"

    ENDED = (RunState.FINISHED, RunState.FAILED, RunState.CANCELLED)
    REPEATS = (RunKind.CONFIRMATION, RunKind.BISECTION)

    project = models.ForeignKey("projects.Project", models.CASCADE, related_name="runs")
    kind = models.CharField(max_length=16, choices=RunKind, default=RunKind.COMPARISON)
    cause = models.CharField(max_length=16, choices=RunCause)
    trigger = models.ForeignKey("triggers.Trigger", models.SET_NULL, null=True, related_name="runs")
    branch = models.TextField(blank=True)
    """Empty for the watched branch, which may be renamed."""
    pull_request = models.ForeignKey(
        "forges.PullRequest", models.CASCADE, null=True, related_name="runs"
    )
    from_fork = models.BooleanField(default=False)
    silent = models.BooleanField(default=False)
    """Its findings send no message."""
    off_branch = models.BooleanField(default=False, db_default=False)
    """It repeats a requested comparison that is not along the branch, and makes no finding."""
    head_in_doubt = models.BooleanField(default=False, db_default=False)
    """It ended suspect, or its regression stayed unconfirmed. See `runs.baselines`."""
    changed_work = models.BooleanField(default=False, db_default=False)
    """Head's replies or benchmarks differ from base's. It is still the base of later runs."""
    work_restored = models.BooleanField(default=False, db_default=False)
    """With `changed_work`, a later commit has brought the earlier replies back."""
    priority = models.IntegerField(default=0)
    state = models.CharField(
        max_length=16, choices=RunState, default=RunState.QUEUED, db_index=True
    )
    ref = models.TextField()
    """What was asked for. `head` is set once a worker has resolved it."""
    base_ref = models.TextField(blank=True)
    merge_base = models.BooleanField(default=False)
    """The base is where head left `base_ref`."""
    between = models.JSONField(default=list)
    """The two variants that it compares on head, if any."""
    second_fleet = models.ForeignKey("fleets.Fleet", models.PROTECT, null=True, related_name="+")
    """The one that its follow-up compares with its own."""
    since = models.ForeignKey("projects.Commit", models.CASCADE, null=True, related_name="+")
    """The commit before those that it was queued for: its base, if no run offers a better one."""
    head = models.ForeignKey("projects.Commit", models.CASCADE, null=True, related_name="+")
    base = models.ForeignKey("projects.Commit", models.CASCADE, null=True, related_name="+")
    plan = models.JSONField(null=True)
    """The scenarios, frozen when the run is prepared."""
    spec_commit = models.CharField(max_length=64, blank=True)
    spec_tree = models.CharField(max_length=64, blank=True)
    """With `spec_commit`, the folder that it takes from a second repository."""
    artifacts = models.JSONField(default=dict)
    """The ArtifactInfo that it uses for each commit, by the commit's hash."""
    awaits_artifact = models.BooleanField(default=False)
    """It is queued, but takes no lease until this is over."""
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="follow_ups")
    finding = models.ForeignKey("findings.Finding", models.CASCADE, null=True, related_name="+")
    """What a recheck is about."""
    culprit = models.JSONField(null=True)
    """For a recheck, a Culprit among old commits, which is told of only if head still has it."""
    lease = models.ForeignKey("fleets.Lease", models.PROTECT, null=True, related_name="runs")
    leased_at = models.DateTimeField(null=True)
    """Since when it has held `lease`, while it does."""
    lost_leases = models.IntegerField(default=0)
    vm_hours = models.FloatField(default=0)
    cost = models.FloatField(null=True)
    """With `vm_hours`, of the leases that it has let go of. See `spent`."""
    progress = models.TextField(blank=True)
    result = models.JSONField(null=True)
    """A ComparisonResult: for a bisection, that of the range's ends."""
    created_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)

    @property
    def queue(self) -> str:
        return "measure"

    @property
    def url(self) -> str:
        return f"{settings.BASE_URL}/runs/{self.id}"

    @property
    def log_prefix(self) -> str:
        return f"projects/{self.project_id}/runs/{self.id}/log"

    @property
    def is_repeat(self) -> bool:
        return self.kind in self.REPEATS

    @property
    def investigates(self) -> bool:
        """Whether it looks for culprits. A pull request is judged as a whole."""
        as_a_whole = self.pull_request_id or self.off_branch
        return self.is_repeat and self.base_id is not None and not as_a_whole

    @property
    def is_experiment(self) -> bool:
        """It compares variants or fleets, and so says nothing of the branch."""
        return bool(self.between or self.second_fleet_id) or self.kind == RunKind.SECOND_FLEET

    def end(self, state: RunState) -> None:
        self.store(state=state, progress="", ended_at=timezone.now())
        self.tell_pull_request()

    def tell_pull_request(self) -> None:
        # After the commit, since a pull request's step locks the two rows in the other order.
        if self.pull_request:
            transaction.on_commit(self.pull_request.wake)

    def spent(self) -> tuple[float, float | None]:
        """VM hours and, where the fleet has a price, cost: for the time that it held leases."""
        lease = self.lease
        if lease is None or self.leased_at is None:
            return self.vm_hours, self.cost
        hours, price = lease.hours_since(self.leased_at), lease.hourly_cost
        cost = self.cost if price is None else (self.cost or 0) + hours * price
        return self.vm_hours + hours * lease.machines, cost

    def let_go(self, *, keep_warm: bool, after: timedelta = timedelta()) -> None:
        """Settle what its lease cost, and leave that for the next run or to be destroyed."""
        if self.lease is None:
            return
        self.lease.refresh_from_db()
        vm_hours, cost = self.spent()
        self.store(vm_hours=vm_hours, cost=cost, leased_at=None)
        if keep_warm and not self.from_fork:
            self.lease.keep_warm()
        else:
            self.lease.release(after)


class Backfill(RunOptions):
    """A request to measure past commits. The next poll turns it into runs."""

    project = models.ForeignKey("projects.Project", models.CASCADE, related_name="backfills")
    commits = models.IntegerField()
    step = models.IntegerField()
    silent = models.BooleanField()


class ComparisonPurpose(models.TextChoices):
    MAIN = "main"
    PROBE = "probe"
    WHOLE_TRIALS = "whole_trials"
    NOISE_CHECK = "noise_check"
    SET_ASIDE = "set_aside"


class Comparison(models.Model):
    """Rounds of base against head on one lease. A measurement has no base."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="comparisons")
    lease = models.ForeignKey("fleets.Lease", models.PROTECT, null=True, related_name="comparisons")
    purpose = models.CharField(max_length=16, choices=ComparisonPurpose)
    base = models.ForeignKey("projects.Commit", models.CASCADE, null=True, related_name="+")
    head = models.ForeignKey("projects.Commit", models.CASCADE, related_name="+")
    plan = models.JSONField()
    result = models.JSONField(null=True)

    class Meta:
        ordering = ("id",)

    @property
    def url(self) -> str:
        return f"{settings.BASE_URL}/comparisons/{self.id}"

    @property
    def outcome(self) -> ComparisonResult:
        return ComparisonResult.model_validate(self.result)

    def add_round(self, number: int, measured: formats.Round) -> None:
        details = measured.model_dump(mode="json", exclude={"trials"})
        row = self.rounds.create(number=number, details=details)
        Trial.objects.bulk_create(
            Trial.of(row, side, trial) for side, trial in measured.trials.items()
        )

    def stored_rounds(self) -> list[formats.Round]:
        return list(self.each_round())

    def each_round(self) -> Iterator[formats.Round]:
        for row in self.rounds.order_by("number").prefetch_related("trials").iterator(50):
            trials = {trial.side: vars(trial) | trial.details for trial in row.trials.all()}
            yield formats.Round.model_validate(row.details | {"trials": trials})


class Round(models.Model):
    comparison = models.ForeignKey(Comparison, models.CASCADE, related_name="rounds")
    number = models.IntegerField()
    details = models.JSONField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["comparison", "number"], name="one_round"),)


class Trial(models.Model):
    """The fields of `tailwatch.results.rounds.Trial`."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="trials")
    side = models.CharField(max_length=4)
    version = models.SmallIntegerField()
    metrics = models.JSONField()
    latency = models.JSONField()
    utilisation = models.FloatField()
    service_ns = models.FloatField()
    resting_cpu = models.FloatField(null=True)
    loads = models.JSONField()
    readings = models.JSONField(default=list)
    details = models.JSONField(default=dict, db_default={})
    """The fields that have no column of their own."""

    class Meta:
        constraints = (models.UniqueConstraint(fields=["round", "side"], name="one_trial"),)

    @classmethod
    def of(cls, row: Round, side: str, trial: formats.Trial) -> Self:
        details = trial.model_dump(mode="json")
        columns = {f.name: details.pop(f.name) for f in cls._meta.fields if f.name in details}
        return cls(round=row, side=side, details=details, **columns)
