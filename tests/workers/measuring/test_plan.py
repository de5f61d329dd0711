"""Which scenarios a list of names selects, for the CLI and the workers alike."""

import pytest

from support.team import spec_of
from tailwatch.core.errors import TailwatchError
from tailwatch.core.spec.file.reader import parse_spec
from tailwatch_workers.measuring.common.plan import Plan

SWEEP = {"formerly": "old", "sweep": {"size": [1, 2]}}
SPEC = spec_of(steady={"formerly": "calm"}, night={"soak": "10s"}, web=SWEEP)


def selected(*names):
    return list(Plan.from_spec(parse_spec(SPEC.encode(), "tailwatch.yml"), names).scenarios)


@pytest.mark.parametrize(
    ("names", "scenarios"),
    [
        ([], ["steady", "web[size=1]", "web[size=2]"]),
        (["night"], ["night"]),
        (["calm", "steady"], ["steady"]),
        (["old"], ["web[size=1]", "web[size=2]"]),
        (["old[size=2]"], ["web[size=2]"]),
    ],
)
def test_a_name_may_be_a_former_one(names, scenarios):
    assert selected(*names) == scenarios


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(TailwatchError, match="The spec has: night, steady, web"):
        selected("x")
