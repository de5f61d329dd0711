"""A build that does less work is not faster."""

import pytest

from support.rounds import ScriptedBench, compared, plan_of
from tailwatch.core.results.replies import Replies
from tailwatch_workers.measuring.comparison import measure_rounds, summarize
from tailwatch_workers.measuring.judge.acceptance import accepted_in

FASTER, SLOWER = {"p50": 25e3}, {"p50": 100e3}


def replies(size=5000, count=400, failed=0, **shares):
    statuses = {f"{name[1]}xx": round(count * share) for name, share in shares.items()}
    return Replies(
        sent=count, failed=failed, statuses=statuses or {"2xx": count}, bytes=size * count
    )


def answering(whole=None, **named):
    return {"replies": {"": whole or replies(), **named}}


@pytest.mark.parametrize(
    ("head", "told"),
    [
        (replies(0, s3=1), "Head's responses are 3xx, and base's 2xx."),
        (replies(4500, s2=0.9, s3=0.1), "are 90.0% 2xx and 10.0% 3xx, and base's 2xx."),
        (replies(s4=1), "Head's responses are 4xx"),
        (replies(0), "smaller: 0 B on average"),
        (replies(4000), "smaller: 4"),
    ],
)
def test_other_or_smaller_replies_fail_and_say_how_to_accept_them(head, told):
    result = compared(plan_of(), answering(), answering(head) | FASTER)
    assert result.verdict == "failed"
    assert told in result.sentence()
    assert "Tailwatch-Accept: steady" in result.sentence()
    assert result.metrics[0].changed_work


def test_a_tiny_reply_that_becomes_empty_fails():
    result = compared(plan_of(), answering(replies(2)), answering(replies(0)))
    assert result.verdict == "failed"


def test_a_redirect_that_becomes_an_empty_success_fails():
    result = compared(plan_of(), answering(replies(0, s3=1)), answering(replies(0)))
    assert result.verdict == "failed"


def test_a_gutted_build_fails_at_once_even_if_it_is_slower():
    result = compared(plan_of(), answering(), answering(replies(0, s3=1)) | SLOWER)
    assert (result.verdict, result.metrics[0].rounds) == ("failed", 3)


@pytest.mark.parametrize(("size", "told"), [(1000, "smaller"), (500_000, "larger")])
def test_a_slower_build_regresses_and_the_size_of_its_replies_is_told(size, told):
    (change,) = compared(plan_of(), answering(), answering(replies(size)) | SLOWER).metrics
    assert change.verdict == "regressed"
    assert told in change.note


@pytest.mark.parametrize("size", [4700, 5300, 50_000])
def test_a_little_less_or_any_more_passes(size):
    assert compared(plan_of(), answering(), answering(replies(size))).verdict == "unchanged"


@pytest.mark.parametrize("watch", [{"p50": "3%"}, {"error_rate": "1%"}, {"p50": {"max": "1s"}}])
def test_one_rare_named_request_fails_the_scenario_whatever_is_watched(watch):
    base, head = answering(cart=replies(count=5)), answering(cart=replies(0, count=5))
    result = compared(plan_of(watch=watch), base, head)
    assert result.verdict == "failed"
    assert "Head's responses to cart are smaller" in result.sentence()


def test_a_rare_named_request_that_always_fails_cannot_be_accepted():
    base = answering(cart=replies(count=4))
    head = answering(cart=replies(count=4, failed=4, s5=1))
    result = compared(plan_of().accepting(["all"]), base, head)
    assert (result.verdict, result.metrics[0].changed_work) == ("failed", False)
    assert "100.0% of head's requests named cart fail" in result.sentence()


@pytest.mark.parametrize("name", ["steady", "all"])
def test_an_accepted_change_is_judged_as_usual_and_still_told(name):
    result = compared(plan_of().accepting([name]), answering(), answering(replies(900)) | FASTER)
    assert result.verdict == "improved"
    assert "accepted. Head's responses are smaller" in result.warnings[0]


@pytest.mark.parametrize(
    ("cart", "verdict"),
    [(replies(900), "unchanged"), (replies(0), "failed"), (replies(900, s3=1), "failed")],
)
def test_accepting_smaller_replies_does_not_accept_a_broken_route(cart, verdict):
    base, head = answering(cart=replies()), answering(replies(900), cart=cart)
    suggests_sizes = "Tailwatch-Accept: steady/sizes" in compared(plan_of(), base, head).sentence()
    assert suggests_sizes == (verdict == "unchanged")
    assert compared(plan_of().accepting(["steady/sizes"]), base, head).verdict == verdict


def test_accepting_another_scenario_changes_nothing():
    plan = plan_of().accepting(["other"])
    assert compared(plan, answering(), answering(replies(900))).verdict == "failed"


@pytest.mark.parametrize("base", [replies(0), replies(30, s3=1)])
def test_mending_a_gutted_build_is_no_regression(base):
    result = compared(plan_of(), answering(base) | FASTER, answering())
    assert (result.verdict, result.suspect) == ("inconclusive", False)
    assert "Base does less work than head" in result.metrics[0].note


def test_identical_builds_with_wildly_varying_replies_never_fail():
    def drawn(random):
        sizes = [random.paretovariate(1.2) * 100 for _ in range(20)]
        moved = sum(random.random() < 0.3 for _ in sizes) / len(sizes)
        return {"": replies(sum(sizes) / len(sizes), len(sizes), s2=1 - moved, s3=moved)}

    bench, plan = ScriptedBench({"replies": drawn}, {"replies": drawn}), plan_of()
    results = (summarize(plan, "a", "b", list(measure_rounds(bench, plan, []))) for _ in range(150))
    assert {each.verdict for each in results} == {"unchanged"}


def test_acceptance_is_read_from_any_line_of_a_message():
    squashed = "Compress\n\n* Turn on gzip\n\n  tailwatch-accept: list, cart \r\n\n* Tidy up\n"
    assert accepted_in(squashed) >= {"list", "cart"}
    assert not accepted_in("Document the Tailwatch-Accept: all trailer")
