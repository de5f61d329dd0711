"""Measures commits of the current checkout on this machine, with no server."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tailwatch.adapters.git.repository import Repository, checkout_root
from tailwatch.core import resources
from tailwatch.core.errors import TailwatchError
from tailwatch.core.quantities import HOUR, parse_duration
from tailwatch.core.results.comparison import BisectionResult, ComparisonResult, MetricChange
from tailwatch.core.results.rounds import Round
from tailwatch.core.spec.file.reader import SPEC_NAMES, read_spec_file
from tailwatch.core.spec.model import Spec
from tailwatch.core.temporary import AGENT, temporary_folder
from tailwatch.core.verdict import Verdict
from tailwatch_cli.local.context import SECRET_PREFIX, local_dependencies
from tailwatch_cli.output.progress import Progress
from tailwatch_workers.hosts.local import local_host
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.measuring.bisection import ComparisonRequest, Purpose, next_bisection_step
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.plan import ACCEPT_ALL, SIZES_ONLY, Plan, scenarios_named
from tailwatch_workers.measuring.common.sources import Sources, SpecFiles, committed_spec
from tailwatch_workers.measuring.common.variants import plan_between
from tailwatch_workers.measuring.comparison import describe_progress, measure_rounds, summarize
from tailwatch_workers.measuring.judge.acceptance import accepted_between
from tailwatch_workers.measuring.load.input_files import with_replays_pinned
from tailwatch_workers.measuring.profile.profiler import (
    for_profiling,
    scenarios_to_profile,
    take_profile,
)
from tailwatch_workers.measuring.rounds.measurer import Measurer

LEAST_EXPLAINED = 0.01
# A git hook sets git's variables, which would point a build's git at the user's index.
_WITHHELD = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", SECRET_PREFIX)


@dataclass(frozen=True)
class SpecOptions:
    """The command-line options that choose the spec and change it."""

    spec: Path | None = None
    scenarios: list[str] | None = None
    budget: str | None = None
    pairing: str | None = None
    spec_from: Path | None = None
    accept: list[str] | None = None

    def plan_for(self, spec: Spec) -> Plan:
        plan = Plan.from_spec(spec, self.scenarios or ()).accepting(self.accept or ())
        accepted = {name.removesuffix(SIZES_ONLY) for name in plan.accepted} - {ACCEPT_ALL}
        scenarios_named(spec, sorted(accepted))  # This refuses a mistyped name.
        if self.budget:
            plan = plan.changed(budget=parse_budget(self.budget))
        return plan.changed(pairing=str(self.pairing)) if self.pairing else plan


def parse_budget(text: str) -> int:
    try:
        budget = parse_duration(text)
    except ValueError as error:
        raise TailwatchError(f"--budget: {error}") from error
    if not 0 < budget <= 2 * HOUR:
        raise TailwatchError("--budget: must be more than 0 and at most 2 h")
    return budget


@dataclass(frozen=True)
class LocalRunner:
    measurer: Measurer
    sources: Sources
    plan: Plan
    progress: Progress

    def run(self, request: ComparisonRequest) -> ComparisonResult:
        base, head, plan = request.base, request.head, request.plan
        if base and (plan.soaks or self.sources.head_spec.target.url):
            what = "A soak" if plan.soaks else "A running service"
            raise TailwatchError(f"{what} has no baseline. Use `tailwatch measure`.")
        self.progress.say(request.describe() if self.sources.repository else f"Measuring {head}")
        rounds: list[Round] = []
        try:
            self.measurer.install(self.sources.sides(None if plan.of_variants else base, head))
            with closing(measure_rounds(self.measurer, plan, rounds)) as measuring:
                for measured in measuring:
                    rounds.append(measured.without_details())
                    self.progress.update(describe_progress(plan, rounds))
        except CommitError as error:
            return ComparisonResult.failure(base, head, str(error), error.commit)
        return summarize(plan, base, head, rounds)

    def explain(self, result: ComparisonResult) -> ComparisonResult:
        """Adds profiles of the scenarios that moved. A failure to take one is only a warning."""
        spec, scenarios, report = self.sources.head_spec, self.plan.scenarios, self.progress.update
        moved = [*result.regressions, *filter(_has_moved, result.metrics)]
        profiles, warnings = [], list(result.warnings)
        for name in scenarios_to_profile(moved, scenarios, spec):
            assert result.head is not None
            try:
                sides = self.sources.sides(result.base, result.head)
                self.measurer.install(for_profiling(sides, spec))
                profile = take_profile(
                    self.measurer, spec, name, scenarios[name], result, report, may_overrun=True
                )
                profiles.append(profile.summary)
            except TailwatchError as error:
                warnings.append(f"Could not profile {name}: {error}")
        return result.explained_by(profiles).model_copy(update={"warnings": warnings})


def _has_moved(metric: MetricChange) -> bool:
    """A change below the threshold counts too, because the user asked for an explanation."""
    is_clear = (metric.low or 0) > LEAST_EXPLAINED or (metric.high or 0) < -LEAST_EXPLAINED
    return is_clear or metric.verdict in (Verdict.IMPROVED, Verdict.INCONCLUSIVE)


@contextmanager
def open_runner(
    repository: Repository | None, head: str, options: SpecOptions
) -> Iterator[LocalRunner]:
    with Progress() as progress, temporary_folder("artifacts") as downloads:
        sources = _sources(repository, head, options, progress)
        plan = options.plan_for(sources.head_spec)
        plan.scenarios = with_replays_pinned(plan.scenarios, sources)
        dependencies = local_dependencies(downloads, progress.update)
        needed = sources.head_spec.secrets_needed(plan.scenarios.values())
        dependencies.secrets.require(needed, head)
        name = hashlib.sha256(os.fsencode(repository.path if repository else "")).hexdigest()[:16]
        cache = resources.home() / "builds" / f"checkout-{name}"
        env = {key: value for key, value in os.environ.items() if not key.startswith(_WITHHELD)}
        with temporary_folder(AGENT) as directory, local_host(directory, cache, env) as host:
            measurer = Measurer(Hosts(host, [host]), progress.update, dependencies)
            yield LocalRunner(measurer, sources, plan, progress)


def _sources(
    repository: Repository | None, head: str, options: SpecOptions, progress: Progress
) -> Sources:
    if options.spec_from:
        return Sources.from_elsewhere(repository, _files_in(options.spec_from, progress))
    if repository is None:
        assert options.spec is not None
        spec = read_spec_file(options.spec)
        return Sources(None, spec, spec)
    return Sources.for_head(repository, head, _given_spec(repository, head, options, progress))


def _files_in(folder: Path, progress: Progress) -> SpecFiles:
    root = checkout_root(folder) if folder.is_dir() else None
    if root is None:
        raise TailwatchError(f"--spec-from: {folder} is not a folder of a git checkout.")
    repository, inner = Repository.containing(folder), folder.resolve().relative_to(root.resolve())
    commit = repository.resolve("HEAD")
    progress.say(f"Taking the spec from commit {commit[:10]} of {root}")
    return SpecFiles.at(repository, commit, "/".join(inner.parts))


def _given_spec(
    repository: Repository, head: str, options: SpecOptions, progress: Progress
) -> Spec | None:
    """`--spec`, or else the working tree's, so that a spec can be tried before it is committed."""
    root = checkout_root(Path.cwd())
    in_tree = (root / name for name in SPEC_NAMES if root and (root / name).is_file())
    path = options.spec or next(in_tree, None)
    try:
        committed = committed_spec(repository, head)
    except CommitError:
        if path and not options.spec and head == repository.resolve("HEAD") and _valid_spec(path):
            progress.say(f"{path.name} is valid now, but Tailwatch reads the commit's. Commit it.")
        raise
    if path is None:
        return None
    if committed is None or options.spec:
        given = read_spec_file(path)
        if committed not in (None, given):
            progress.say(f"{head[:10]} has its own spec, so {path} serves only commits with none.")
        return given
    if head == repository.resolve("HEAD") and _valid_spec(path) != committed:
        progress.say(f"Uncommitted changes to {path.name} are not measured.")
    return None


def _valid_spec(path: Path) -> Spec | None:
    try:
        return read_spec_file(path)
    except TailwatchError:
        return None


def compare(
    base_ref: str, head_ref: str, options: SpecOptions, *, explain: bool = False
) -> ComparisonResult:
    base = head = None
    try:
        repository = Repository.containing(Path.cwd())
        base, head = repository.resolve(base_ref), repository.resolve(head_ref)
        with open_runner(repository, head, options) as runner:
            plan = runner.plan.accepting(accepted_between(repository, base, head))
            result = runner.run(ComparisonRequest("main", base, head, plan))
            return runner.explain(result) if explain else result
    except TailwatchError as error:
        return ComparisonResult.failure(base, head, str(error))


def measure(ref: str, trials: int, options: SpecOptions) -> ComparisonResult:
    head = None
    try:
        url = options.spec and read_spec_file(options.spec).target.url
        repository = None if url else Repository.containing(Path.cwd())
        head = repository.resolve(ref) if repository else str(url)
        with open_runner(repository, head, options) as runner:
            plan = Plan.measurement(runner.plan.scenarios, trials).changed(budget=2 * HOUR)
            return runner.run(ComparisonRequest("main", None, head, plan))
    except TailwatchError as error:
        return ComparisonResult.failure(None, head, str(error))


def compare_variants(
    ref: str, options: SpecOptions, between: tuple[str, str] | None = None
) -> ComparisonResult:
    head = None
    try:
        repository = Repository.containing(Path.cwd())
        head = repository.resolve(ref)
        with open_runner(repository, head, options) as runner:
            if between:
                plan = plan_between(runner.plan.scenarios, between)
            else:
                plan = _of_variants(runner.plan, named=bool(options.scenarios))
            return runner.run(ComparisonRequest("main", head, head, plan))
    except TailwatchError as error:
        return ComparisonResult.failure(head, head, str(error))


def _of_variants(plan: Plan, *, named: bool) -> Plan:
    scenarios = {}
    for name, each in plan.scenarios.items():
        if each.command and each.command.variants:
            scenarios[name] = each.between_variants()
        elif named:
            raise TailwatchError(f"The scenario {name!r} is not a command with variants.")
    if not scenarios:
        raise TailwatchError("No scenario is a command with variants.")
    return Plan(scenarios=scenarios, of_variants=True)


def bisect(good: str, bad: str, options: SpecOptions) -> BisectionResult:
    done: list[tuple[Purpose, ComparisonResult]] = []
    try:
        repository = Repository.containing(Path.cwd())
        good, bad = repository.resolve(good), repository.resolve(bad)
        commits = repository.path_between(good, bad)
        with open_runner(repository, bad, options) as runner:
            plan = runner.plan.accepting(accepted_between(repository, good, bad))
            while isinstance(step := next_bisection_step(commits, plan, done), ComparisonRequest):
                done.append((step.purpose, runner.run(step)))
                runner.progress.say(f"  {done[-1][1].sentence()}")
        for culprit in step.culprits:
            culprit.subject = repository.describe(culprit.commit).subject
        return step
    except TailwatchError as error:
        return BisectionResult(
            good=good,
            bad=bad,
            verdict=Verdict.FAILED,
            culprits=[],
            error=str(error),
            comparisons=[result for _, result in done],
        )
