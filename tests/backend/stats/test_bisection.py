from dataclasses import replace

import numpy as np
import pytest

from tailwatch.core.stats import bisection
from tailwatch.core.stats.bisection import Conclusion, Probe, advance, probe_limit
from tailwatch.core.stats.compare import judge
from tailwatch.core.verdict import Rule, Verdict

WATCH_P50 = {"p50": Rule(0.03)}


def history(steps, count=64, start=100.0):
    """Each commit's true value, where commit i changes it by steps[i]."""
    return start * np.cumprod([1 + steps.get(commit, 0) for commit in range(count)])


def bisect(levels, rules=WATCH_P50, *, noise=0.005, wild=0.03, unbuildable=(), silent=(), seed=0):
    """Drive the planner as a worker would, with noisy rounds through the real judge."""
    rng = np.random.default_rng(seed)
    count = len(next(iter(levels.values())))
    results, broken = {}, set()

    def compare(probe, budget=30):
        rounds = {}
        for metric, values in levels.items():
            spread = np.where(rng.random((2, budget)) < wild, 0.2, noise / 2**0.5)
            rounds[metric] = values[[[probe.base], [probe.head]]] * np.exp(rng.normal(0, spread))
        for n in range(7, budget + 1):
            judgements = {
                metric: judge(base[:n], head[:n], rules[metric], family_size=len(rules))
                for metric, (base, head) in rounds.items()
            }
            if all(judgement.decided for judgement in judgements.values()):
                break
        return judgements

    while isinstance(step := advance(count, rules, results, broken), Probe):
        sides = {step.base, step.head}
        assert step not in results
        assert 0 <= step.base < step.head < count
        assert not sides & broken
        if sides & set(unbuildable):
            broken |= sides & set(unbuildable)
        else:
            results[step] = {} if sides & set(silent) else compare(step)
        assert len(results) <= probe_limit(count)
    for culprit in step.culprits:
        direct = results[Probe(culprit.good, culprit.bad)]
        assert culprit.metrics
        assert culprit.metrics.items() <= direct.items()
        assert culprit.exact or culprit.reason
    return step, results, broken


def spans(conclusion):
    return [(culprit.good, culprit.bad) for culprit in conclusion.culprits]


def test_the_ends_are_compared_first():
    assert advance(64, WATCH_P50, {}, set()) == Probe(0, 63)


@pytest.mark.parametrize("step", [0.0, -0.1])
def test_a_range_that_did_not_regress_has_no_culprit(step):
    conclusion, results, _ = bisect({"p50": history({20: step})})
    assert conclusion == Conclusion((), "Nothing regressed between the good and bad commits.")
    assert len(results) == 1


@pytest.mark.parametrize(("count", "broken", "word"), [(1, set(), "no commit"), (9, {8}, "bad")])
def test_a_range_that_cannot_be_searched_says_why(count, broken, word):
    conclusion = advance(count, WATCH_P50, {}, broken)
    assert conclusion.culprits == ()
    assert word in conclusion.note


def test_a_step_is_found_at_every_position_in_few_probes():
    probes = []
    for commit in range(1, 64):
        conclusion, results, _ = bisect({"p50": history({commit: 0.05})}, seed=commit)
        assert spans(conclusion) == [(commit - 1, commit)]
        assert conclusion.culprits[0].reason == ""
        probes.append(len(results))
    assert np.mean(probes) < 8


def test_two_commits_need_one_probe():
    conclusion, results, _ = bisect({"p50": history({1: 0.1}, count=2)})
    assert (spans(conclusion), len(results)) == ([(0, 1)], 1)


@pytest.mark.parametrize("commits", [(10, 50), (31, 32), (1, 63), (40, 43), (5, 22, 58)])
def test_several_culprits_are_all_found(commits):
    conclusion, results, _ = bisect({"p50": history(dict.fromkeys(commits, 0.06))})
    assert spans(conclusion) == [(commit - 1, commit) for commit in commits]
    assert len(results) <= 8 * len(commits)


def test_an_improvement_does_not_hide_a_second_culprit():
    conclusion, _, _ = bisect({"p50": history({5: -0.08, 40: 0.08, 55: 0.08})})
    assert spans(conclusion) == [(39, 40), (54, 55)]


def test_each_metric_finds_its_own_culprit_and_shared_ones_appear_once():
    rules = {"p50": Rule(0.03), "rss": Rule(0.03), "throughput": Rule(0.03, higher_is_better=True)}
    levels = {
        "p50": history({12: 0.1}),
        "throughput": history({12: -0.1}),
        "rss": history({47: 0.2}),
    }
    conclusion, results, _ = bisect(levels, rules)
    found = [(culprit.bad, set(culprit.metrics)) for culprit in conclusion.culprits]
    assert found == [(12, {"p50", "throughput"}), (47, {"rss"})]
    assert len(results) <= 15


def test_commits_that_do_not_build_are_stepped_round():
    conclusion, _, broken = bisect({"p50": history({50: 0.1})}, unbuildable=range(20, 45))
    assert spans(conclusion) == [(49, 50)]
    assert len(broken) < 12


def test_a_culprit_among_broken_commits_gives_their_range():
    conclusion, _, _ = bisect({"p50": history({30: 0.1})}, unbuildable=range(28, 33))
    assert spans(conclusion) == [(27, 33)]
    assert conclusion.culprits[0].reason == bisection.UNBUILDABLE


def test_commits_that_give_no_value_are_stepped_round():
    conclusion, _, _ = bisect({"p50": history({50: 0.1})}, silent={31, 32, 47})
    assert spans(conclusion) == [(49, 50)]


@pytest.mark.parametrize(("first", "last"), [(27, 36), (3, 12), (10, 49)])
def test_creep_is_one_range(first, last):
    steps = dict.fromkeys(range(first, last + 1), 0.005)
    conclusion, _, _ = bisect({"p50": history(steps)}, noise=0.002, wild=0)
    (culprit,) = conclusion.culprits
    assert culprit.reason == bisection.CREEP
    assert first - 3 <= culprit.good < culprit.bad <= last + 2
    assert culprit.bad - culprit.good >= 0.7 * len(steps)


def test_a_step_is_found_beside_creep():
    steps = dict.fromkeys(range(5, 15), 0.005) | {45: 0.08}
    conclusion, _, _ = bisect({"p50": history(steps)}, noise=0.002, wild=0)
    assert [culprit.reason for culprit in conclusion.culprits] == [bisection.CREEP, ""]
    assert conclusion.culprits[1].bad == 45


def test_a_step_at_the_threshold_is_named_when_it_explains_the_range():
    steps = {5: 0.008, 45: 0.03}
    conclusion, _, _ = bisect({"p50": history(steps)}, wild=0)
    (culprit,) = conclusion.culprits
    assert (culprit.bad, culprit.reason) == (45, bisection.BORDERLINE)
    assert culprit.metrics["p50"].verdict is Verdict.INCONCLUSIVE


def test_heavy_noise_widens_the_answer_but_does_not_blame_the_innocent():
    culprits = []
    for seed in range(40):
        conclusion, _, _ = bisect({"p50": history({23: 0.06})}, noise=0.08, seed=seed)
        culprits += conclusion.culprits
    assert all(culprit.good < 23 <= culprit.bad for culprit in culprits)
    assert {bisection.NOISE, bisection.BORDERLINE} <= {culprit.reason for culprit in culprits}


def test_the_commit_that_crosses_a_limit_is_blamed():
    levels = {"p50": history({10: 0.1, 40: 0.1, 50: 0.1})}
    conclusion, _, _ = bisect(levels, {"p50": Rule(None, maximum=115)})
    assert spans(conclusion) == [(39, 40)]
    assert conclusion.culprits[0].metrics["p50"].broke_limit


def test_a_limit_broken_all_along_blames_nobody():
    conclusion, _, _ = bisect({"p50": history({})}, {"p50": Rule(0.03, maximum=50)})
    assert conclusion == Conclusion((), "The good commit already breaks the limit.")


def test_a_limit_broken_all_along_does_not_mislead_the_search_for_a_step():
    conclusion, _, _ = bisect({"p50": history({44: 0.1})}, {"p50": Rule(0.03, maximum=50)})
    assert spans(conclusion) == [(43, 44)]


@pytest.mark.parametrize("rule", [Rule(0.01, in_points=True), Rule(0.03)])
def test_a_rise_from_zero_is_found(rule):
    conclusion, _, _ = bisect({"errors": (np.arange(64) >= 37) * 0.2}, {"errors": rule})
    assert spans(conclusion) == [(36, 37)]


def test_the_search_stops_at_its_limit_and_says_so():
    conclusion, results, _ = bisect({"p50": history(dict.fromkeys(range(1, 64), 0.1))})
    assert len(results) == probe_limit(64)
    assert "limit of 64 comparisons" in conclusion.note
    assert spans(conclusion)[:3] == [(0, 1), (1, 2), (2, 3)]


def test_any_history_ends_within_the_limit_and_replays_the_same():
    rng = np.random.default_rng(1)
    rules = {"p50": Rule(0.02, maximum=120), "rate": Rule(0.02, higher_is_better=True)}
    for seed in range(25):
        count = int(rng.integers(2, 40))
        levels = {
            metric: history(dict(enumerate(rng.standard_t(2, count) * 0.02)), count).clip(1)
            for metric in rules
        }
        unbuildable = np.flatnonzero(rng.random(count) < 0.15).tolist()
        conclusion, results, broken = bisect(levels, rules, unbuildable=unbuildable, seed=seed)
        assert advance(count, rules, dict(reversed(results.items())), broken) == conclusion
        assert len(set(spans(conclusion))) == len(conclusion.culprits)


@pytest.mark.parametrize("hollow", range(1, 8))
def test_the_commit_after_one_that_does_less_work_is_not_blamed_for_creep(hollow):
    levels, results = history(dict.fromkeys(range(1, 9), 0.005), count=9), {}
    levels[hollow] /= 2
    noise = np.exp(np.random.default_rng(0).normal(0, 0.0005, 10))
    while isinstance(step := advance(len(levels), WATCH_P50, results, set()), Probe):
        seen = judge(np.full(10, levels[step.base]), levels[step.head] * noise, WATCH_P50["p50"])
        is_failed = step.head == hollow
        results[step] = {"p50": replace(seen, verdict=Verdict.FAILED) if is_failed else seen}
    (span,) = spans(step)
    assert hollow not in span
