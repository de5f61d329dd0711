from datetime import datetime
from typing import Annotated
from uuid import UUID

from ninja import Schema
from pydantic import BaseModel, Field

from tailwatch.projects.schemas import CommitOut
from tailwatch.results.comparison import ComparisonResult
from tailwatch.results.histogram import Histogram
from tailwatch.results.rounds import Pairing, Round, Side
from tailwatch.runs.models import Comparison, ComparisonPurpose, Run, RunKind, RunState, RunTrigger
from tailwatch.site.schemas import Body, Text
from tailwatch.stats.verdict import Verdict

Ref = Annotated[Text, Field(min_length=1, max_length=300)]


class NewRun(Body):
    ref: Ref | None = Field(None, description="The watched branch, if left out.")
    base: Ref | None = Field(None, description="The nearest measured ancestor, if left out.")


class LeaseOut(Schema):
    id: UUID
    fleet: str = Field(alias="fleet.name")
    state: str
    machine_class: str
    steal: float | None
    resolution: float | None = Field(
        description="The smallest change that its identical-builds check could tell from none."
    )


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
    def resolve_summary(row: Run | Comparison) -> str:
        return ComparisonResult.model_validate(row.result).sentence() if row.result else ""


class ComparisonBrief(Outcome):
    purpose: ComparisonPurpose
    head: CommitOut


class RunBrief(Outcome):
    project: str = Field(alias="project.name")
    kind: RunKind
    trigger: RunTrigger
    state: RunState
    ref: str
    head: CommitOut | None
    progress: str
    created_at: datetime
    ended_at: datetime | None


class RunOut(RunBrief):
    parent_id: int | None
    lease: LeaseOut | None
    result: ComparisonResult | None
    comparisons: list[ComparisonBrief]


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


class ScenarioTrials(BaseModel):
    scenario: str
    pairing: Pairing
    distributions: dict[Side, Distribution]
    rounds: list[RoundOut]


def trials_by_scenario(rounds: list[Round]) -> list[ScenarioTrials]:
    """Sliced rounds that were abandoned for whole trials are left out, as in the verdict."""
    final_pairing = {each.scenario: each.pairing for each in rounds}
    scenarios = []
    for name, pairing in final_pairing.items():
        own = [each for each in rounds if (each.scenario, each.pairing) == (name, pairing)]
        scenarios.append(
            ScenarioTrials(
                scenario=name,
                pairing=pairing,
                distributions={side: _distribution(own, side) for side in own[0].trials},
                rounds=[
                    RoundOut(valid=r.valid, metrics={s: t.metrics for s, t in r.trials.items()})
                    for r in own
                ],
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
