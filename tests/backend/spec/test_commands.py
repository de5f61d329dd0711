"""What a spec may say of a scenario that is a command."""

import json

import pytest

from support.microbenchmarks import command_spec
from tailwatch.core.spec.file.document import SpecError
from tailwatch.core.spec.file.reader import parse_spec
from tailwatch.core.spec.scenario import Scenario


def micro(command="./bench", **keys):
    return parse_spec(command_spec(command, **keys).encode()).scenarios["micro"]


def test_a_command_needs_no_target_and_watches_every_time():
    scenario = micro()
    assert (scenario.load, scenario.tool) == ([], "command")
    assert scenario.watch.rules()["time"].threshold == 0.05


def test_a_frozen_command_keeps_its_meaning_when_its_keys_are_reordered():
    scenario = micro({"run": "x", "variants": ["std", "re2"]}, watch={"a.time": {"max": "1ms"}})
    thawed = Scenario.model_validate(
        json.loads(json.dumps(scenario.model_dump(mode="json"), sort_keys=True))
    )
    assert thawed.command.variant_names == ["std", "re2"]
    assert thawed.watch.rules() == scenario.watch.rules()
    assert thawed.workload_hash() == scenario.workload_hash()


def test_the_command_is_the_workload_and_its_time_limit_is_not():
    assert micro().workload_hash() == micro({"run": "./bench", "timeout": "1h"}).workload_hash()
    assert micro().workload_hash() != micro("./bench --all").workload_hash()


def test_the_narrowest_entry_of_a_watch_applies():
    watch = {"time": "9%", "copy/*.time": "5%", "copy/8.time": "1%", "t[a?]*.time": "2%"}
    names = ["sort.time", "copy/64.time", "copy/8.time", "t[a?]-1.time", "ta.time", "sort.cpu_time"]
    rules = micro(watch=watch).watching_only(names).watch.rules()
    assert [name in rules and rules[name].threshold for name in names] == [
        *(0.09, 0.05, 0.01, 0.02, 0.09, False)
    ]


def test_a_commands_secrets_are_asked_for():
    command = {"run": "x", "variants": {"a": {"env": {"K": "${{ secrets.KEY }}"}}, "b": None}}
    spec = parse_spec(command_spec(command).encode())
    assert spec.secrets_needed(spec.scenarios.values()) == {("KEY", "target")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (command_spec(load={"rps": 5}), "load: does not go with command"),
        (command_spec(duration="1s"), "duration: does not go with command"),
        (command_spec(soak="1h"), "soak: does not go with command"),
        (command_spec(pairing="sliced"), "cannot be sliced"),
        (command_spec(watch={"rss": "5%"}), "a command has no target"),
        (command_spec(watch={"time_ratio": "5%"}), "needs a command with variants"),
        (command_spec({"run": "x", "variants": ["a"]}), "must name two variants"),
        (command_spec({"run": "x", "baseline": "a"}), "is not one of the variants"),
        (command_spec({"run": "x", "output": "../x"}), "not a path inside"),
        (command_spec() + "target: {url: 'http://localhost'}", "does not go with target.url"),
        (command_spec() + "  steady: {}", "target: is required"),
        ("target: {start: x}\nscenarios: {a: {watch: {time: 5%}}}", "needs a command"),
    ],
)
def test_what_cannot_go_together_is_refused(text, message):
    with pytest.raises(SpecError, match=message):
        parse_spec(text.encode())
