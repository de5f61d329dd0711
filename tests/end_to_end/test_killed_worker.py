"""One SIGKILL, which finds four runs each at another stage."""

from types import SimpleNamespace

import pytest

from support.projects import api
from support.services import wait_until

STAGES = ("apply", "build", "measuring", "destroy")


@pytest.fixture(scope="module")
def killed(server):
    control = {stage: server.add_gated_fleet(f"killed-{stage}", "--idle", "0s") for stage in STAGES}
    gate = control["build"] / "hold-build"
    starts, start_gate = control["measuring"] / "starts", control["measuring"] / "hold-measuring"
    hooks = {
        "build": {
            "before_build": f"echo >>{gate.parent}/build-began; "
            f"while [ -e {gate} ]; do sleep 0.1; done; "
        },
        # Held in the middle of a round, when some are stored and more are needed.
        "measuring": {
            "before_start": f"echo >>{starts}; while [ -e {start_gate} ] && "
            f"[ $(wc -l <{starts}) -ge 14 ]; do touch {starts.parent}/measuring-began; "
            "sleep 0.1; done; ",
            # The budget must not run out before that round, however busy the machine is.
            "budget": "90s",
        },
    }
    runs = {}
    # The one that is held while measuring goes last, since it keeps the machine's cores.
    for batch in (["destroy", "apply", "build"], ["measuring"]):
        for stage in batch:
            (control[stage] / f"hold-{stage}").touch()
            server.add_project(f"killed-{stage}", f"killed-{stage}", **hooks.get(stage, {}))
            runs[stage] = server.queue(f"killed-{stage}")
        for stage in batch:
            wait_until((control[stage] / f"{stage}-began").exists, 240)
    before = {stage: server.run(runs[stage]) for stage in STAGES}
    rounds_before = server.rounds(runs["measuring"])
    log_during_apply = wait_until(lambda: "Booting" in (log := server.log(runs["apply"])) and log)

    server.kill_worker()
    server.start_worker()
    for stage in ("apply", "destroy"):
        began = control[stage] / f"{stage}-began"
        wait_until(lambda began=began: began.read_text() == "\n\n", 120)
    for stage in STAGES:
        (control[stage] / f"hold-{stage}").unlink()
    return SimpleNamespace(
        control=control,
        before=before,
        after={stage: server.ended(runs[stage]) for stage in STAGES},
        rounds_before=rounds_before,
        log_during_apply=log_during_apply,
    )


@pytest.mark.parametrize(
    ("stage", "state"),
    list(zip(STAGES, ["provisioning", "measuring", "measuring", "finished"], strict=True)),
)
def test_the_run_finishes_on_its_lease_and_nothing_is_left(server, killed, stage, state):
    before, after = killed.before[stage], killed.after[stage]
    assert (before["state"], after["state"]) == (state, "finished"), server.log(after["id"])
    assert after["lease"]["id"] == before["lease"]["id"]
    assert server.leftovers(after["lease"]["id"]) == []
    assert api(server, f"/fleets/killed-{stage}")["leases"] == []


@pytest.mark.parametrize("stage", STAGES)
def test_no_round_is_stored_twice(server, killed, stage):
    run = killed.after[stage]
    _, numbers, seeds = zip(*server.rounds(run["id"]), strict=True)
    assert [each["purpose"] for each in run["comparisons"]] == ["main", "noise_check"]
    assert list(numbers) == list(range(1, len(set(seeds)) + 1))


def test_rounds_from_before_the_kill_are_kept(server, killed):
    rounds = server.rounds(killed.after["measuring"]["id"])
    assert 0 < len(killed.rounds_before) < len(rounds)
    assert rounds[: len(killed.rounds_before)] == killed.rounds_before


def test_a_build_under_way_is_joined_and_not_begun_again(killed):
    assert (killed.control["build"] / "build-began").read_text() == "\n\n"  # Head and base.


def test_terraform_is_heard_while_it_is_still_applying(killed):
    assert "Booting with [hidden] and [hidden]" in killed.log_during_apply
    assert "Apply complete" not in killed.log_during_apply
