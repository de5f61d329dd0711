"""Rounds of a command, through the agent, with figures that the test states."""

import json

import pytest

from support.benches import secrets, this_machine
from support.imports import go_test
from support.microbenchmarks import STATED, command_spec, stated
from support.repos import Repo, spec_text
from tailwatch.adapters.git.repository import Repository
from tailwatch.core.spec.file.reader import parse_spec
from tailwatch_workers.measuring.common.context import Dependencies
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.common.sources import Sources
from tailwatch_workers.measuring.comparison import measure_rounds, summarize
from tailwatch_workers.measuring.rounds.measurer import Measurer


class Checkout:
    def __init__(self, path, hosts):
        self.repo, self.hosts = Repo(path), hosts

    def compare(self, spec, base, head, base_spec=None, **plan):
        """With no `base`, a measurement."""
        self.base = self.repo.commit(
            "Base", {"tailwatch.yml": base_spec or spec, "results.json": base or ""}
        )
        self.head = self.repo.commit("Head", {"tailwatch.yml": spec, "results.json": head})
        sources = Sources.for_head(Repository.containing(self.repo.path), self.head, None)
        pair = (None if base is None else self.base, self.head)
        bench = Measurer(self.hosts, print, Dependencies(secrets(KEY="open-sesame")), seed=1)
        bench.install(sources.sides(*pair))
        plan = Plan(scenarios=parse_spec(spec.encode()).scenarios, paired=bool(pair[0]), **plan)
        self.rounds = list(measure_rounds(bench, plan, []))
        return summarize(plan, *pair, self.rounds)


@pytest.fixture
def checkout(tmp_path):
    with this_machine(tmp_path) as hosts:
        yield Checkout(tmp_path / "repo", hosts)


def verdicts(result):
    return {each.metric: each.verdict for each in result.metrics}


def google(**times):
    """A time of None is a benchmark that failed."""
    failed = {"error_occurred": True, "error_message": "no GPU"}
    entries = [
        {"name": name, "iterations": 1, "real_time": time or 0, "cpu_time": 1, "time_unit": "ns"}
        | ({} if time else failed)
        for name, time in times.items()
    ]
    return json.dumps({"context": {"num_cpus": 1}, "benchmarks": entries})


def test_many_benchmarks_need_more_rounds_and_the_worst_comes_first(checkout):
    times = {f"copy/{size}": 10 for size in range(64)}
    result = checkout.compare(command_spec(), stated(times), stated(times | {"copy/7": 12}))
    assert result.sentence().startswith("time of copy/7 in micro rose 20.0%")
    assert [each.verdict for each in result.metrics] == ["regressed"] + ["unchanged"] * 63
    assert len(checkout.rounds) == 7 + 6
    assert {tuple(each.order) for each in checkout.rounds} == {("base", "head"), ("head", "base")}


def test_benchmarks_that_come_and_go_are_noted_and_judged_where_the_spec_asks(checkout):
    watch = {"time": "5%", "named.time": "5%", "big.time": {"max": "1us"}, "typo*.time": "5%"}
    base, head = {"kept": 5, "gone": 5, "named": 5}, {"kept": 5, "new": 5, "big": 5}
    result = checkout.compare(command_spec(watch=watch), stated(base), stated(head))
    assert verdicts(result) == {
        "big.time": "regressed",
        "named.time": "failed",
        "gone.time": "failed",
        "typo*.time": "inconclusive",
        "kept.time": "unchanged",
    }
    assert "micro: new in head, so with no baseline: big, new." in result.warnings
    assert "micro: gone from head: gone, named." in result.warnings
    assert "new.time" in {each.metric for each in result.values}


def test_a_benchmark_that_head_broke_fails_and_is_no_speed_up(checkout):
    base, head = (
        google(broke=9, mended=None, never=None, ok=9),
        google(broke=None, mended=9, never=None, ok=9),
    )
    result = checkout.compare(command_spec(), base, head)
    assert verdicts(result) == {
        "broke.time": "failed",
        "never.time": "inconclusive",
        "ok.time": "unchanged",
    }
    assert not any(each.suspect or each.changed_work for each in result.metrics)
    assert "broke failed in head" in result.sentence()
    assert "no GPU" in result.sentence()
    assert sum(" failed in " in each for each in result.warnings) == 4


def test_the_spec_says_which_way_a_counter_should_go(checkout):
    spec = command_spec(watch={"higher:frames": "5%", "lower:misses": "5%"})
    base, head = stated({"a": 1}, frames=60, misses=8), stated({"a": 1}, frames=30, misses=4)
    result = checkout.compare(spec, base, head)
    assert verdicts(result) == {"a.higher:frames": "regressed", "a.lower:misses": "improved"}


def test_a_measurement_checks_limits_and_failures(checkout):
    spec = command_spec(watch={"time": {"max": "10ns"}})
    result = checkout.compare(spec, None, google(fast=5, slow=50, broken=None), rounds=1)
    assert verdicts(result) == {
        "slow.time": "regressed",
        "broken.time": "failed",
        "fast.time": "unchanged",
    }


@pytest.mark.parametrize(
    "command",
    [
        'echo Running; cp results.json "$TAILWATCH_OUTPUT"',
        {"run": "mkdir -p out; cp results.json out/r.json", "output": "out/r.json"},
        'test "$PARAM_SIZE" = 8; cat results.json',
    ],
)
def test_results_may_be_in_a_file(checkout, command):
    spec = command_spec(command, parameters={"size": "8"})
    (value,) = checkout.compare(spec, None, stated({"a": 2}), rounds=1).values
    assert (value.metric, value.value) == ("a.time", 2000)


def test_both_sides_are_pinned_to_one_core(checkout, tmp_path):
    note = f"grep Cpus_allowed_list /proc/self/status | cut -f2 >> {tmp_path}/cpus; {STATED}"
    checkout.compare(command_spec(note), stated({"a": 1}), stated({"a": 1}), rounds=1)
    base, head = (tmp_path / "cpus").read_text().split()
    allowed = {int(each) for each in base.replace("-", ",").split(",")}
    cpus = checkout.hosts.target.machine.cpus
    assert base == head
    assert len({(each.package, each.core) for each in cpus if each.id in allowed}) == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo FAIL; echo why >&2; exit 3", r"(?s)exited with status 3.*FAIL\nwhy"),
        ("echo hello", "gave no results"),
        ({"run": "true", "output": "results.json"}, "wrote no file results.json"),
        ({"run": "sleep 60", "timeout": "1s"}, "ran past its time limit"),
        ({"run": "echo $K; false", "env": {"K": "${{ secrets.KEY }}"}}, "status 1"),
    ],
)
def test_a_command_that_fails_says_why(checkout, command, cause):
    with pytest.raises(CommitError, match=cause) as raised:
        checkout.compare(command_spec(command), None, stated({"a": 1}))
    assert raised.value.commit == checkout.head
    assert "open-sesame" not in str(raised.value)


def test_a_base_that_fails_is_blamed(checkout):
    with pytest.raises(CommitError) as raised:
        checkout.compare(command_spec(), "nonsense", stated({"a": 1}))
    assert raised.value.commit == checkout.base


def test_a_base_from_before_the_scenario_is_not_blamed(checkout):
    older = "target: {start: ./server}\nscenarios: {steady: }"
    result = checkout.compare(command_spec(), "", stated({"a": 1}), base_spec=older)
    assert (result.verdict, [each.metric for each in result.values]) == (None, ["a.time"])
    assert any("base predates this scenario" in each for each in result.warnings)


def test_load_cannot_go_to_a_commit_with_no_target(checkout):
    loaded = spec_text().partition("\n")[2]
    with pytest.raises(CommitError, match="its spec has no target"):
        checkout.compare(loaded, "", "", base_spec=command_spec())


def test_between_commits_each_variant_and_their_ratio_are_judged(checkout):
    command = {"run": STATED, "variants": {"std": {"named": "Std"}, "re2": {"named": "Re2"}}}
    spec = command_spec(command, watch={"time": "5%", "time_ratio": {"max": 1}})
    base, head = ({"matchStd/8": 10, "matchRe2/8": time, "other": 1} for time in (5, 20))
    result = checkout.compare(spec, stated(base), stated(head))
    assert verdicts(result) == {
        "re2/match*/8.time": "regressed",
        "match*/8.time_ratio": "regressed",
        "std/match*/8.time": "unchanged",
    }


def test_a_watched_benchmark_that_vanishes_fails_unless_that_is_accepted(checkout):
    base, head = stated({"kept": 5, "gone": 5}), stated({"kept": 5, "renamed": 50})
    result = checkout.compare(command_spec(), base, head)
    assert (result.verdict, result.metrics[0].changed_work) == ("failed", True)
    assert "gone.time" in result.sentence() and "Tailwatch-Accept: micro" in result.sentence()
    accepted = checkout.compare(command_spec(), base, head, accepted={"micro"})
    assert verdicts(accepted) == {"kept.time": "unchanged"}
    assert "micro: gone from head: gone." in accepted.warnings


def test_a_benchmark_that_is_watched_by_name_may_not_fail_on_both_sides(checkout):
    spec, results = command_spec(watch={"gpu.time": "5%"}), google(gpu=None, ok=9)
    assert checkout.compare(spec, results, results).verdict == "failed"


def test_a_benchmark_that_fails_in_one_round_fails(checkout, tmp_path):
    once, broken = tmp_path / "once", google(a=None, b=9)
    command = f"grep -q 8 results.json && mkdir {once} && echo '{broken}' || {STATED}"
    result = checkout.compare(command_spec(command), google(a=9, b=9), google(a=8, b=9))
    assert verdicts(result) == {"a.time": "failed", "b.time": "unchanged"}


def test_a_limit_on_a_benchmark_that_is_not_there_does_not_pass(checkout):
    spec = command_spec(watch={"gone.time": {"max": "1us"}})
    assert checkout.compare(spec, None, stated({"a": 1}), rounds=1).suspect


def test_a_watched_counter_is_kept_however_many_come_before_it(checkout):
    counters = {f"c{n:02}": 1 for n in range(30)}
    base, head = (stated({"a": 1}, **counters, misses=n) for n in (1, 2))
    result = checkout.compare(command_spec(watch={"lower:misses": "5%"}), base, head)
    assert verdicts(result) == {"a.lower:misses": "regressed"}


def test_a_package_that_gave_nothing_fails_the_commit(checkout):
    whole = go_test(Parse=5)
    with pytest.raises(CommitError, match=r"only part of its results: other failed.*build failed"):
        checkout.compare(command_spec(), whole, f"{whole}FAIL\tother [build failed]\n")


def test_a_spec_may_leave_out_the_package_also_when_a_plan_is_narrowed(checkout):
    spec = command_spec(watch={"BenchmarkA.time": "5%", "BenchmarkA*.time": "900%"})
    result = checkout.compare(spec, go_test(A=100, AB=100), go_test(A=500, AB=500))
    assert verdicts(result) == {
        "shop/BenchmarkA.time": "regressed",
        "shop/BenchmarkAB.time": "unchanged",
    }
    narrowed = Plan(scenarios=parse_spec(spec.encode()).scenarios).narrowed_to(result.regressions)
    assert list(narrowed.scenarios["micro"].watch.root) == ["shop/BenchmarkA.time"]


def test_variants_in_two_packages_pair_up(checkout):
    command = {"run": f'{STATED} | sed "s/shop/$VARIANT/"', "variants": ["std", "re2"]}
    spec = command_spec(command, watch={"std/BenchmarkA.time": "5%", "time_ratio": "5%"})
    result = checkout.compare(spec, go_test(A=100), go_test(A=500))
    assert verdicts(result) == {
        "std/BenchmarkA.time": "regressed",
        "BenchmarkA.time_ratio": "unchanged",
    }


def bench_lines(*times):
    return "".join(f"test parse ... bench: {time} ns/iter (+/- 1)\n" for time in times)


def test_cargos_standard_error_tells_which_file_a_benchmark_is_in(checkout):
    cargo = "cargo() { while read -r f ns; do echo Running benches/$f.rs >&2; "
    cargo += f'printf "{bench_lines("%s")}" $ns; done < results.json; }}; cargo bench'
    spec = command_spec(cargo, watch={"parse.time": "5%"})
    result = checkout.compare(spec, "b 100\n", "a 100\nb 500\n")
    assert verdicts(result) == {"benches/b.rs::parse.time": "regressed"}


@pytest.mark.parametrize(("head", "verdict"), [((100, 500), "failed"), ((500, 900), "regressed")])
def test_a_new_namesake_does_not_hide_a_regression(checkout, head, verdict):
    result = checkout.compare(command_spec(), bench_lines(100), bench_lines(*head))
    assert verdicts(result) == {"parse.time": verdict}
