from datetime import datetime
from typing import Annotated, Any, Self
from uuid import UUID

from django.http import HttpRequest
from ninja import Schema
from pydantic import BaseModel, Field

from tailwatch import artifacts
from tailwatch.projects.access import role_in
from tailwatch.projects.schemas import CommitOut
from tailwatch.results.comparison import ComparisonResult
from tailwatch.results.histogram import Histogram
from tailwatch.results.rounds import Pairing, Round, Side
from tailwatch.runs.models import Comparison, ComparisonPurpose, Run, RunCause, RunKind, RunState
from tailwatch.site.schemas import Text
from tailwatch.stats.verdict import Verdict
from tailwatch.triggers.schemas import ChoicesIn

Ref = Annotated[Text, Field(min_length=1, max_length=300)]


class NewRun(ChoicesIn):
    ref: Ref | None = Field(None, description="The watched branch, if left out.")
    base: Ref | None = Field(None, description="The nearest measured ancestor, if left out.")
    merge_base: bool = Field(False, description="Compare with where `ref` left `base`.")


class NewBackfill(ChoicesIn):
    commits: int = Field(ge=1, le=100_000, description="How far back from the branch's tip.")
    step: int = Field(1, ge=1, le=10_000, description="Measure one commit in so many.")
    alert: bool = Field(False, description="Whether its findings send messages.")


class BackfillOut(Schema):
    id: int
    commits: int
    step: int


class Log(Schema):
    text: str

    @classmethod
    def under(cls, prefix: str) -> Self:
        return cls(text=b"".join(map(artifacts.get, artifacts.keys_under(prefix))).decode())


class LeaseOut(Schema):
    id: UUID
    fleet: str = Field(alias="fleet.name")
    state: str
    machine_class: str
    steal: float | None
    resolution: float | None = Field(
        description="The smallest change that its identical-builds check could tell from none."
    )


def _result_for(request: HttpRequest, row: Run | Comparison) -> ComparisonResult | None:
    if not row.result:
        return None
    result = ComparisonResult.model_validate(row.result)
    hidden = result.error and isinstance(row, Run) and not role_in(request, row.project)
    return result.for_outsiders() if hidden else result


class Outcome(Schema):
    id: int
    url: str
    base: CommitOut | None
    verdict: Verdict | None
    summary: str

    @staticmethod
    def resolve_verdict(row: Run | Comparison) -> str | None:
        return row.result["verdict"] if row.result else None

    @staticmethod
    def resolve_summary(row: Run | Comparison, context: dict[str, Any]) -> str:
        result = _result_for(context["request"], row)
        return result.sentence() if result else ""


class ComparisonBrief(Outcome):
    purpose: ComparisonPurpose
    head: CommitOut


class RunBrief(Outcome):
    project: str = Field(alias="project.name")
    kind: RunKind
    cause: RunCause
    trigger: str | None = Field(None, alias="trigger.name")
    branch: str = Field(description="Empty for the watched branch.")
    pull_request: int | None = Field(None, alias="pull_request.number")
    state: RunState
    ref: str
    head: CommitOut | None
    progress: str
    created_at: datetime
    ended_at: datetime | None

    @staticmethod
    def resolve_progress(run: Run, context: dict[str, Any]) -> str:
        return run.progress if run.progress and role_in(context["request"], run.project) else ""


class RunOut(RunBrief):
    parent_id: int | None
    lease: LeaseOut | None
    result: ComparisonResult | None
    comparisons: list[ComparisonBrief]
    lost_leases: int = Field(description="How often it had to start again on a new lease.")
    vm_hours: float = Field(description="For the time that it has held leases.")
    cost: float | None = Field(description="Of those hours, if the fleet has a price.")

    @staticmethod
    def resolve_result(run: Run, context: dict[str, Any]) -> ComparisonResult | None:
        return _result_for(context["request"], run)

    @staticmethod
    def resolve_vm_hours(run: Run) -> float:
        return run.spent()[0]

    @staticmethod
    def resolve_cost(run: Run) -> float | None:
        return run.spent()[1]


class ComparisonOut(ComparisonBrief):
    project: str = Field(alias="run.project.name")
    run_id: int
    lease: LeaseOut | None = Field(alias="run.lease")
    result: ComparisonResult | None


class Distribution(BaseModel):
    """The histograms of one side's trials, merged."""

    requests: int
    quantiles: list[float]
    latencies_ns: list[float]


class RoundOut(BaseModel):
    valid: bool
    metrics: dict[Side, dict[str, float]]


class HostFigures(BaseModel):
    """What one generator host saw of one side, over all loads and rounds."""

    host: str
    side: Side
    sent: int
    succeeded: int
    unsent: int
    p50_ns: float | None
    p99_ns: float | None


class ScenarioTrials(BaseModel):
    scenario: str
    pairing: Pairing
    distributions: dict[Side, Distribution]
    rounds: list[RoundOut]
    hosts: list[HostFigures]


def trials_by_scenario(rounds: list[Round]) -> list[ScenarioTrials]:
    """Rounds that were abandoned for another pairing or slice are left out, as in the verdict."""
    final = {each.scenario: (each.pairing, each.slice_ns) for each in rounds}
    scenarios = []
    for name, (pairing, slice_ns) in final.items():
        own = [each for each in rounds if (each.scenario, each.slice_ns) == (name, slice_ns)]
        scenarios.append(
            ScenarioTrials(
                scenario=name,
                pairing=pairing,
                distributions={side: _distribution(own, side) for side in own[0].trials},
                rounds=[
                    RoundOut(valid=r.valid, metrics={s: t.metrics for s, t in r.trials.items()})
                    for r in own
                ],
                hosts=_host_figures(own),
            )
        )
    return scenarios


def _distribution(rounds: list[Round], side: Side) -> Distribution:
    merged = Histogram.merge(text for each in rounds for text in each.trials[side].latency)
    curve = merged.curve()
    return Distribution(
        requests=merged.count,
        quantiles=[quantile for quantile, _ in curve],
        latencies_ns=[latency for _, latency in curve],
    )


def _host_figures(rounds: list[Round]) -> list[HostFigures]:
    shares: dict[tuple[str, Side], list[dict[str, Any]]] = {}
    latency: dict[tuple[str, Side], list[str]] = {}
    for side, trial in (item for each in rounds for item in each.trials.items()):
        for load in trial.loads:
            key = (load.get("host", "local"), side)
            shares.setdefault(key, []).append(load["counts"])
            # Of a load's histograms, the one that the trial took its latency from.
            own = set(load.get("histograms", {}).values()) & set(trial.latency)
            latency.setdefault(key, []).extend(own)
    figures = []
    for key, counts in sorted(shares.items()):
        merged = Histogram.merge(latency[key])
        figures.append(
            HostFigures(
                host=key[0],
                side=key[1],
                **{name: sum(c[name] for c in counts) for name in ("sent", "succeeded", "unsent")},
                p50_ns=merged.value_at(0.5) if merged.count else None,
                p99_ns=merged.value_at(0.99) if merged.count else None,
            )
        )
    return figures
