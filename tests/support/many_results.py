"""Ten projects with long histories, multiplied in SQL from one comparison.

As a program on its environment's database: `fill RESULTS`, or `store`, which stores one more
comparison for each line of its input and prints the seconds that it took.
"""

import secrets
import sys
import time
from contextlib import contextmanager
from functools import cache
from itertools import cycle

import django
import numpy as np
from django.utils import timezone

if __name__ == "__main__":
    django.setup()

from django.db import connection, transaction

from support.histories import LEVELS, SCENARIOS
from support.rounds import compared, plan_of
from support.rows import make_finding, make_project
from support.trials import load_of, round_of, trial_of
from tailwatch.apps.findings.models import Finding
from tailwatch.apps.projects.models import Commit, Project
from tailwatch.apps.runs.models import Comparison, Round, Run, Trial
from tailwatch.apps.series.writer import record_points
from tailwatch_workers.measuring.common.plan import Plan

PROJECTS = 10
RESULTS_A_COMMIT = len(SCENARIOS) * len(LEVELS)
FINDING_EVERY = 100
"""Commits. Only the comparisons of these have their rounds."""
ROUNDS = 7
MACHINE_CLASS = "large"
# Above those of the rows that are copied.
FIRST_ID = 1000

PLAN = Plan(scenarios=dict.fromkeys(SCENARIOS, plan_of().scenarios["steady"]))


@cache
def _measured():
    """A result and its rounds."""
    random = np.random.default_rng(8)

    def trial():
        return trial_of(load_of(random.lognormal(np.log(50e3), 0.3, 2000).round(-2)), **LEVELS)

    sides = LEVELS | {"error_rate": None}
    rounds = [round_of(name, base=trial(), head=trial()) for name in ROUNDS * SCENARIOS]
    return compared(PLAN, sides, sides), rounds


def store(project):
    """The writes of a run's step for a new commit. Returns their seconds."""
    (result, rounds), base = _measured(), project.tip
    facts = {"sha": secrets.token_hex(20), "committed_at": timezone.now(), "on_branch": True}
    head = Commit.objects.create(project=project, depth=base.depth + 1, **facts)
    project.store(tip=head)
    stored = {"base": base, "head": head, "plan": PLAN.model_dump(mode="json")}
    run = project.runs.create(cause="push", state="finished", **stored)
    began = time.perf_counter()
    comparison = run.comparisons.create(purpose="main", **stored)
    for number, each in enumerate(rounds, 1):
        with transaction.atomic():
            comparison.add_round(number, each)
    with transaction.atomic():
        comparison.result = result.model_dump(mode="json")
        record_points(comparison, result.values, PLAN.scenarios, MACHINE_CLASS)
        comparison.save()
        run.store(result=comparison.result)
    return time.perf_counter() - began


def _sql(query):
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchall() if cursor.description else None


def _copy(model, source, **changed):
    """`source` joins the rows that are copied, as `t`, with those that they are copied for."""
    columns = {each.column: f't."{each.column}"' for each in model._meta.concrete_fields}
    del columns["id"]
    columns |= changed
    table, names = model._meta.db_table, ", ".join(f'"{name}"' for name in columns)
    _sql(f"INSERT INTO {table} ({names}) SELECT {', '.join(columns.values())} FROM {source}")
    _sql(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
    _sql(f"ANALYZE {table}")


@contextmanager
def _indexed_afterwards(table):
    indexes = _sql(
        "SELECT indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index"
        f" WHERE indrelid = '{table}'::regclass AND NOT indisunique"
    )
    for name, _ in indexes:
        _sql(f"DROP INDEX {name}")
    yield
    for _, definition in indexes:
        _sql(definition)


def fill(results):
    """The projects take turns, so a series' points are as far apart on disk as they would be."""
    original = make_project("original")
    with transaction.atomic():
        finding = make_finding(original)
    original.store(tip=finding.commit)
    store(original)
    comparison = Comparison.objects.latest("id")
    first = min(make_project(f"project-{number}").id for number in range(PROJECTS))
    _sql("SET session_replication_role = replica")  # No foreign key is checked.
    _sql("SET maintenance_work_mem = '512MB'")
    _sql(
        f"CREATE TEMPORARY TABLE turn AS SELECT {FIRST_ID} + n AS id, n / {PROJECTS} AS depth,"
        f" {first} + n % {PROJECTS} AS project,"
        f" CASE WHEN n >= {PROJECTS} THEN {FIRST_ID - PROJECTS} + n END AS base"
        f" FROM generate_series(0, {results // RESULTS_A_COMMIT - 1}) AS n"
    )
    _sql("ANALYZE turn")
    _copy_history(finding.commit, comparison)
    _copy_findings(finding, comparison)
    _copy_points(original, first)
    _sql(
        "UPDATE projects_project p SET tip_id = (SELECT max(id) FROM turn WHERE project = p.id)"
        f" WHERE id >= {first}"
    )
    _sql("VACUUM ANALYZE")  # As autovacuum would have, while such a history grew.


def _copy_history(commit, comparison):
    own, sides = (
        {"id": "turn.id", "project_id": "project"},
        {"base_id": "base", "head_id": "turn.id"},
    )
    _copy(
        Commit,
        f"turn, projects_commit t WHERE t.id = {commit.id}",
        **own,
        depth="turn.depth",
        sha="left(encode(sha256(turn.id::text::bytea), 'hex'), 40)",
        subject="'Change ' || turn.depth",
    )
    _copy(Run, f"turn, runs_run t WHERE t.id = {comparison.run_id}", **own, **sides)
    source = f"turn, runs_comparison t WHERE t.id = {comparison.id}"
    _copy(Comparison, source, id="turn.id", run_id="turn.id", **sides)


def _copy_findings(finding, comparison):
    is_culprit = f"turn.depth % {FINDING_EVERY} = {FINDING_EVERY // 2}"
    _copy(
        Finding,
        f"turn, findings_finding t WHERE t.id = {finding.id} AND {is_culprit} ORDER BY turn.id",
        **dict.fromkeys(("commit_id", "comparison_id"), "turn.id"),
        project_id="project",
        last_good_id="base",
        state=f"CASE WHEN turn.depth / {FINDING_EVERY} % 10 = 0 THEN 'open' ELSE 'accepted' END",
    )
    source = f"turn, runs_round t WHERE t.comparison_id = {comparison.id} AND {is_culprit}"
    _copy(Round, source, comparison_id="turn.id")
    _copy(
        Trial,
        "runs_trial t JOIN runs_round was ON was.id = t.round_id"
        f" JOIN runs_round r ON r.number = was.number AND r.comparison_id >= {FIRST_ID}",
        round_id="r.id",
    )


def _copy_points(original, first):
    source = f"series_series t, projects_project p WHERE p.id >= {first}"
    _copy(original.series.model, source, project_id="p.id")
    levels = ", ".join(f"('{metric}', {level})" for metric, level in LEVELS.items())
    _sql("SELECT setseed(0.8)")
    with _indexed_afterwards("series_point"):
        _sql(
            "INSERT INTO series_point (series_id, commit_id, depth, comparison_id, base_id,"
            " value, low, high, change, verdict)"
            " SELECT s.id, turn.id, turn.depth, turn.id, base, level * (0.98 + random() / 25),"
            " level * 0.97, level * 1.03, (random() - 0.5) / 250,"
            " CASE metric WHEN 'p50' THEN 'unchanged' ELSE '' END"
            " FROM turn JOIN series_series s ON s.project_id = project"
            f" JOIN (VALUES {levels}) AS levels (metric, level) USING (metric) ORDER BY turn.id"
        )


def _store_on_request():
    projects = cycle(Project.objects.exclude(name="original"))
    for _ in sys.stdin:
        print(store(next(projects)), flush=True)


if __name__ == "__main__":
    action, *count = sys.argv[1:]
    {"fill": fill, "store": _store_on_request}[action](*map(int, count))
