from support.rounds import compared, plan_of
from tailwatch.core.results.comparison import ComparisonResult
from tailwatch_workers.measuring.bisection import ComparisonRequest, next_bisection_step


def bisected(p50s):
    """A history with these latencies. None is a commit that does not build."""
    commits, done = [f"{i:040}" for i in range(len(p50s))], []
    while isinstance(step := next_bisection_step(commits, plan_of(), done), ComparisonRequest):
        pair = (step.base, step.head)
        if broken := next((commit for commit in pair if p50s[int(commit)] is None), None):
            result = ComparisonResult.failure(*pair, "The build failed.", broken)
        else:
            base, head = ({"p50": p50s[int(commit)]} for commit in pair)
            result = compared(step.plan, base, head, commits=pair)
        done.append((step.purpose, result))
    return step


def named(result):
    return [[int(commit) for commit in culprit.candidates] for culprit in result.culprits]


def test_two_culprits_are_each_sized_in_whole_trials_too():
    result = bisected([50e3] * 5 + [60e3] * 20 + [66e3] * 7)
    assert named(result) == [[5], [25]]
    sizes = [(c.metrics[0], c.whole_trials[0]) for c in result.culprits]
    assert [[round(each.change, 1) for each in pair] for pair in sizes] == [[0.2, 0.2], [0.1, 0.1]]
    assert [each.pairing for each in sizes[0]] == ["sliced", "sequential"]


def test_a_culprit_next_to_a_broken_commit_is_a_range():
    result = bisected([50e3, 50e3, 50e3, None, 60e3, 60e3, 60e3])
    assert named(result) == [[3, 4]]
    assert [int(commit) for commit in result.skipped] == [3]
    assert "over the 2 commits" in result.culprits[0].sentence()


def test_creep_is_one_range():
    (culprit,) = bisected([50e3 * 1.005**i for i in range(11)]).culprits
    assert len(culprit.candidates) >= 7
    assert "builds up" in culprit.reason


def test_a_range_that_did_not_regress_has_no_culprit():
    result = bisected([50e3] * 8)
    assert (result.verdict, result.culprits, len(result.comparisons)) == ("unchanged", [], 1)
