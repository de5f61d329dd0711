import json

import pytest

from tailwatch.core.errors import TailwatchError
from tailwatch.core.spec.file.reader import parse_spec
from tailwatch.core.spec.sweep_expansion import with_their_points
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.common.variants import plan_between

GRID = "sweep: {clusters: [100, 1k, 10k], load.protocol: [http1, http2]}"


def spec_with(scenario, top="", target=""):
    text = f"{top}\ntarget: {{start: ./serve, {target}}}\nscenarios:\n  s: {{{scenario}}}\n"
    return parse_spec(text.encode())


def test_each_combination_is_a_scenario_and_the_first_key_gives_curves():
    scenarios = spec_with(
        f"{GRID}, load: {{rps: 100}}, watch: {{p99.growth: 0.3, rss: 5%}}"
    ).scenarios
    point, curve = scenarios["s[clusters=1k,protocol=http2]"], scenarios["s[protocol=http2]"]
    assert len(scenarios) == 8
    assert (point.parameters["clusters"], point.load[0].protocol) == ("1k", "http2")
    assert (list(point.watch.root), point.duration) == (["rss"], 20 * 10**9)
    assert curve.curve == {
        f"s[clusters={n},protocol=http2]": 10**e for e, n in enumerate(["100", "1k", "10k"], 2)
    }
    assert curve.watch.rules()["p99.growth"].threshold == 0.3
    assert with_their_points(["s"], scenarios) == list(scenarios)
    assert with_their_points(["s[protocol=http2]"], scenarios)[:3] == list(curve.curve)


def test_growth_is_watched_unless_the_spec_says_otherwise():
    scenarios = spec_with("sweep: {n: [1, 2, 4]}").scenarios
    assert set(scenarios["s"].watch.root) == {"throughput.growth", "startup.growth", "rss.growth"}
    assert set(scenarios["s[n=1]"].watch.root) == {"throughput"}
    limit = spec_with("sweep: {n: [1, 2, 4]}, watch: {rss.growth: {max: linear, min: -0.5}}")
    rule = limit.scenarios["s"].watch.rules()["rss.growth"]
    assert (rule.maximum, rule.minimum, rule.in_points) == (1.35, -0.5, True)


def test_a_named_value_sets_keys_of_the_target_and_of_one_load():
    values = "{plain: , secure: {target.tls: true, load.b.tls_version: 1.2, flag: x}}"
    spec = spec_with(
        f"load: [{{name: a}}, {{name: b}}], sweep: {{way: {values}}}", target="cores: 1"
    )
    secure = spec.scenarios["s[way=secure]"]
    target = secure.case.applied_to(spec.target)
    assert (target.tls, target.cores, spec.target.tls) == (True, 1, False)
    assert [each.tls_version for each in secure.load] == [None, "1.2"]
    assert secure.parameters == {"way": "secure", "flag": "x"}


def test_a_stored_plan_keeps_its_order_and_its_unwatched_points():
    plan = Plan(scenarios=spec_with("sweep: {n: [9, 10, 200]}, watch: {rss.growth: 1}").scenarios)
    stored = Plan.model_validate_json(json.dumps(plan.model_dump(mode="json"), sort_keys=True))
    assert [name for name, _ in stored.in_order()] == ["s[n=9]", "s[n=10]", "s[n=200]", "s"]
    assert stored.family_size([]) == 1


def test_a_new_value_breaks_only_the_curves_series():
    def hashes(values):
        scenarios = spec_with(f"sweep: {{target.cpu_limit: {values}}}").scenarios
        return {name: each.workload_hash() for name, each in scenarios.items()}

    before, after = hashes("[1, 2, 4]"), hashes("[0.5, 1, 2, 4]")
    assert [name for name in before if before[name] != after[name]] == ["s"]
    assert len(set(after.values())) == 5


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("sweep: {n: [1]}", "s.sweep.n: must have 2 to 64 values"),
        ("sweep: {n: [1, 1]}", "has '1' twice"),
        ("sweep: {n: 3}", "must be a list of values"),
        ("sweep: {n: ['a=b', c]}", "without any of ,=[]"),
        ("sweep: {Big: [1, 2]}", "'Big' is not a name"),
        ("sweep: {build.run: [a, b]}", "load.KEY or target.KEY"),
        ("sweep: {target.url: [a, b]}", "of the target's keys, only cores"),
        ("sweep: {load.protocl: [a, b]}", "at protocl=a, load.protocl: unknown key; did you mean"),
        ("sweep: {load.protocol: [http1, http3]}", "at protocol=http3, load.protocol: needs TLS"),
        ("sweep: {target.cpu_limit: [1, much]}", "at cpu_limit=much, cpu_limit: 'much' is not"),
        ("sweep: {load.api.rps: [1, 2]}", "no load has the name"),
        ("sweep: {load.to: [target, db]}", "load.to: must be one of: target"),
        ("sweep: {load.tls: [no, yes], target.tls: [no, yes]}", "also called tls"),
        ("sweep: {a: &v [1, 2, 3, 4, 5], b: *v, c: *v}", "has 125 points, and the limit is 64"),
        ("sweep: {n: [1, 2]}, soak: 1h", "does not go with soak"),
        ("watch: {rss.growth: 1}", "needs a sweep"),
        ("sweep: {n: [0, 1, 2]}, watch: {rss.growth: 1}", "3 or more different numbers"),
        ("sweep: {n: [1, 2, 3]}, watch: {growth: 1}", "must follow a metric"),
        ("sweep: {n: [1, 2, 3]}, watch: {rss.growth: 5%}", "'5%' is not an exponent"),
        ("sweep: {n: [1, 2, 3]}, watch: {handshakes.growth: 1}", "needs a load with handshakes"),
        ("case: {sweep: s, values: [], order: 0}", "is set by a sweep"),
    ],
)
def test_a_mistake_is_named_with_its_line(scenario, message):
    with pytest.raises(TailwatchError, match=r"^tailwatch\.yml:4: scenarios\.s") as raised:
        spec_with(scenario)
    assert message in str(raised.value)


def test_only_the_parameters_that_a_build_names_count_toward_its_limit():
    sweep = f"sweep: {{pool: {list(range(11))}}}"
    assert spec_with(sweep, "build: make SIZE=$PARAM_POOL_SIZE")
    with pytest.raises(TailwatchError, match="11 sets of parameters, and the limit is 10"):
        spec_with(sweep, "build: make SIZE=$PARAM_POOL")


def test_variants_pair_up_the_points_and_curves_that_are_otherwise_alike():
    scenarios = spec_with(f"{GRID}, watch: {{rss.growth: 1}}").scenarios
    plan = plan_between(scenarios, ["protocol=http2", "protocol=http1"])
    assert list(plan.scenarios["s"].curve) == list(plan.baselines) == list(plan.scenarios)[:3]
    assert {each.load[0].protocol for each in plan.baselines.values()} == {"http2"}
    sizes = plan_between(scenarios, ["clusters=100", "clusters=10k"])
    assert {name: list(each.watch.root) for name, each in sizes.scenarios.items()} == {
        "s[protocol=http1]": ["throughput"],
        "s[protocol=http2]": ["throughput"],
    }


def test_a_commands_variants_are_compared_in_the_order_given():
    scenarios = spec_with("command: {run: ./bench, variants: [old, new]}").scenarios
    plan = plan_between(scenarios, ["new", "old"])
    assert (plan.of_variants, plan.scenarios["s"].command.variant_names) == (True, ["new", "old"])


@pytest.mark.parametrize(
    ("between", "message"),
    [
        (["protocol=http1", "protocol=h2"], "The values are: clusters=100, protocol=http1"),
        (["protocol=http1", "clusters=1k"], "the same parameters"),
        (["protocol=http1", "http2"], "neither a scenario nor values"),
        (["s", "t"], "s is a sweep. Name one of its points"),
        (["t", "u"], "There is no scenario 't'. The spec has: s"),
    ],
)
def test_variants_that_do_not_exist_are_refused(between, message):
    with pytest.raises(TailwatchError, match=message):
        plan_between(spec_with(GRID).scenarios, between)
