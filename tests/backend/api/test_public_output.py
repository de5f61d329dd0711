"""What a project's programs print is for its members, on every route that the public may read."""

import re

import pytest
from django.test import Client

from support.api_examples import populate
from support.team import Api, member
from support.trials import load_of, round_of, trial_of
from tailwatch.apps.accounts.models import User
from tailwatch.apps.forges.check_status import check_status_of
from tailwatch.apps.forges.comment import comment_for
from tailwatch.apps.projects.public import public_error, public_note
from tailwatch.core.formats.common.collector import Collector
from tailwatch.core.results.comparison import ComparisonResult
from tailwatch.core.results.rounds import Problem
from tailwatch.site.api import api
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.rounds.benchmark_trials import BenchmarkResults
from tailwatch_workers.measuring.targets.metrics import TargetMetrics

pytestmark = pytest.mark.django_db

OUTPUT = "secret_source_line"
SHA = "ab12" * 10
BUILD_FAILED = str(CommitError(SHA, "the build exited with status 1", f"main.c:3: {OUTPUT}"))
NOT_READY = str(CommitError(SHA, f"the helper db was not ready (ready_command: {OUTPUT})"))


@pytest.fixture
def world(tmp_path, settings):
    with populate(tmp_path, settings) as world:
        world.project.store(public=True)
        world.finding = world.project.findings.get()
        world.comparison = world.finding.comparison
        world.run = world.comparison.run
        world.pull = world.project.pull_requests.get()
        world.pull.store(hold="", head_sha=world.run.head.sha, first_run_id=world.run.id)
        world.run.store(cause="pull_request", pull_request=world.pull)
        yield world


def store_result(world, result):
    world.comparison.result = result.model_dump(mode="json")
    world.comparison.save()
    world.run.store(result=world.comparison.result)


def failed_benchmark():
    (problem,) = BenchmarkResults(failed={"parse": OUTPUT}).problems("head", "head")
    return problem


def a_failed_build(world):
    store_result(world, ComparisonResult.failure(None, SHA, BUILD_FAILED, SHA))


def output_in_an_errors_first_line(world):
    store_result(world, ComparisonResult.failure(None, SHA, NOT_READY, SHA))


def a_failed_load_tool(world):
    store_result(world, ComparisonResult.failure(None, SHA, f"k6 on a host failed.\n{OUTPUT}"))


def a_failed_benchmark(world):
    result = world.comparison.outcome
    result.verdict = result.metrics[0].verdict = type(result.verdict).FAILED
    result.metrics[0].note = failed_benchmark().message
    store_result(world, result)


def problems_in_rounds(world):
    scraped = TargetMetrics([], 1)
    scraped.warn("metrics", "unread", f"/metrics cannot be read: {OUTPUT}")
    tool = Problem(code="tool", message=f"k6: {OUTPUT}", invalidates=False)
    problems, trial = [failed_benchmark(), tool, *scraped.problems], trial_of(load_of([1e5]))
    world.comparison.add_round(0, round_of(base=trial, head=trial, problems=problems))
    result = world.comparison.outcome
    result.warnings = [f"steady, in 1 of 1 rounds: {each.message}" for each in problems]
    store_result(world, result)


def a_load_tools_objection(world):
    objection = f"k6 exited with status 99: {OUTPUT}."
    trial = trial_of(load_of([1e5])).model_copy(update={"objection": objection})
    world.comparison.add_round(0, round_of(base=trial, head=trial))
    result = world.comparison.outcome
    result.metrics[0].note = f"In 7 of head's 7 trials, {objection}"
    store_result(world, result)


def a_failed_repeat(world):
    failure = ComparisonResult.failure(None, SHA, NOT_READY, SHA).model_dump(mode="json")
    world.run.store(result=world.comparison.result)
    world.run.follow_ups.create(
        project=world.project,
        kind="confirmation",
        state="failed",
        cause="follow_up",
        plan=world.comparison.plan,
        result=failure,
    )
    # As the first release stored it.
    reason = f"Its repeat could neither confirm nor clear it. Run 2 failed: {NOT_READY}"
    world.finding.evidence |= {"unconfirmed": True, "unconfirmed_reason": reason}
    world.finding.save()


def a_failed_profile(world):
    world.run.store(result=world.comparison.result)
    world.comparison.profiles.create(scenario="other", error=f"Could not profile other: {OUTPUT}")


def an_import_of_a_failed_benchmark(world):
    world.run.store(result=world.comparison.result)
    collector = Collector()
    collector.fail("parse", OUTPUT)
    world.project.imports.update(warnings=list(collector._warnings), error=OUTPUT)


def an_unreadable_pull_request(world):
    world.run.store(result=world.comparison.result)
    world.pull.store(error=f"git said: {OUTPUT}")


def routes_that_show_output(client, world):
    paths = api.get_openapi_schema()["paths"]
    return [
        path
        for path in paths
        if "get" in paths[path] and set(re.findall(r"{(\w+)}", path)) <= world.ids.keys()
        if OUTPUT.encode()
        in client.get(f"{path.format(**world.ids)}?scenario=steady&metric=p50").getvalue()
    ]


@pytest.mark.parametrize(
    "plant",
    [
        a_failed_build,
        output_in_an_errors_first_line,
        a_failed_load_tool,
        a_failed_benchmark,
        problems_in_rounds,
        a_load_tools_objection,
        a_failed_repeat,
        a_failed_profile,
        an_import_of_a_failed_benchmark,
        an_unreadable_pull_request,
    ],
)
def test_only_members_see_output(world, plant):
    plant(world)
    assert routes_that_show_output(member(world.project, "viewer").client, world)
    stranger = Api(User.objects.create_user("stranger"))
    for outsider in (Client(), stranger.client):
        assert routes_that_show_output(outsider, world) == []
    check = check_status_of(world.pull)
    assert OUTPUT not in check.summary + comment_for(world.pull, check)


def test_the_public_learns_which_step_of_which_commit_failed(world, client):
    a_failed_build(world)
    run = client.get(f"/api/v1/runs/{world.run.id}").json()
    assert run["summary"] == "Commit ab12ab12ab: the build exited with status 1."
    assert run["result"]["error"] == f"{run['summary']}\nMembers can see why."
    assert run["result"]["failed_commit"] == SHA


@pytest.mark.parametrize(
    "note",
    [
        "steady, in 2 of 9 rounds: The generator fell behind.",
        "12 of 900 requests failed in 3 of 5 windows. The limit is: none.",
        "Run 4 failed: Commit ab12ab12ab: the target crashed.",
    ],
)
def test_tailwatchs_own_words_stay(note):
    assert public_note(note) == note


def test_output_cannot_pose_as_tailwatchs_words():
    posing = f"No lease: {OUTPUT}\nCommit ab12: the command of {OUTPUT} crashed"
    assert OUTPUT not in public_error(posing)
