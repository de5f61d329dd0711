"""Applies and destroys that fail, and hosts that vanish."""

import json

from support import lab
from support.installation import PASSWORD
from support.projects import api, patiently
from support.services import wait_until
from support.slack import slack


def test_an_apply_that_fails_halfway_fails_the_run_and_is_undone(server):
    control = server.add_gated_fleet("halfway")
    (control / "fail-apply").touch()
    server.add_project("halfway", "halfway")
    run = server.ended(server.queue("halfway"))
    assert run["state"] == "failed"
    assert run["summary"].startswith(
        "Could not get machines from the fleet: terraform apply failed"
    )
    assert "No capacity for [hidden]" in " ".join(run["result"]["error"].split())
    assert server.leftovers(run["lease"]["id"]) == []
    assert (control / "destroy-began").exists()
    assert "Destroy complete" in server.log(run["id"])
    tables = server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [server.sql(f"TABLE {name}") for (name,) in tables]
    assert "battery" in PASSWORD
    assert "battery" not in f"{run}{server.log(run['id'])}{rows}"


def test_a_module_that_cannot_start_holds_no_place(server):
    files = {"main.tf": {"text": "this is not Terraform"}}
    api(server, "/fleets", "POST", name="garbled", module="mine", files=files)
    checked = server.cli("fleet", "check", "garbled")
    assert checked.returncode == 2
    assert "terraform init failed" in checked.stderr
    assert "main.tf" in checked.stderr
    assert api(server, "/fleets/garbled")["leases"] == []


def test_the_reaper_retries_an_expired_lease_and_tells_an_administrator_once(server):
    with slack() as webhook:
        webhook.script.append((429, "slow down", {"Retry-After": "1"}))
        control = server.add_gated_fleet("stubborn", "--slack", webhook.url)
        for gate in ("fail-destroy", "hold-apply"):
            (control / gate).touch()
        server.add_project("stubborn", "stubborn")
        run = server.queue("stubborn")
        wait_until((control / "apply-began").exists)
        lease = api(server, f"/runs/{run}/cancel", "POST")["lease"]["id"]
        (control / "hold-apply").unlink()
        patiently(lambda: server.run(run)["lease"]["state"] == "ready")
        server.sql("UPDATE fleets_lease SET expires_at = now() WHERE id = %s", lease)

        def attempts_without_waiting():
            server.sql("UPDATE fleets_lease SET due_at = now() WHERE id = %s", lease)
            return server.sql("SELECT destroy_attempts FROM fleets_lease WHERE id = %s", lease)[0][
                0
            ]

        patiently(lambda: attempts_without_waiting() >= 5 and webhook.messages, 120)
        listed = server.cli("fleet", "list").stdout
        assert f"{lease}\tstubborn\tCANNOT BE DESTROYED" in listed
        (control / "fail-destroy").unlink()
        attempts_without_waiting()
        assert server.leftovers(lease) == []
        (message,) = map(json.dumps, webhook.messages)
    assert "A lease of the fleet stubborn cannot be destroyed" in message
    assert lease in message
    assert "protected from [hidden]" in message
    assert "battery" not in message + listed + (server.home / "server.log").read_text()


def test_a_host_that_is_cut_off_means_a_new_lease_and_new_rounds(server):
    lab.require_lab()
    settings = {"module": "lab", "generators": 2, "idle_seconds": 0, "max_leases": 2}
    api(
        server,
        "/fleets",
        "POST",
        name="lab",
        variables={"lab_root": str(server.home / "labs")},
        **settings,
    )
    server.add_project("cut-off", "lab")
    run_id = server.queue("cut-off")
    first_rounds = wait_until(lambda: server.rounds(run_id), 240)
    first_lease = server.run(run_id)["lease"]["id"]
    lab.cut_off(first_lease, "target")

    run = server.ended(run_id)
    assert (run["state"], run["lost_leases"]) == ("finished", 1), server.log(run_id)
    assert "A host was pre-empted or cut off" in server.log(run_id)
    assert run["lease"]["id"] != first_lease
    assert not set(first_rounds) & set(server.rounds(run_id))
    leases = server.sql(
        "SELECT DISTINCT lease_id::text FROM runs_comparison WHERE run_id = %s", run_id
    )
    assert leases == [(run["lease"]["id"],)]
    (trials,) = api(server, f"/comparisons/{run['comparisons'][0]['id']}/trials")
    heads = [each for each in trials["hosts"] if each["side"] == "head"]
    assert [each["host"] for each in heads] == ["generator-1", "generator-2"]
    assert sum(each["sent"] for each in heads) == sum(
        each["metrics"]["head"]["requests"] for each in trials["rounds"]
    )
    assert all(each["p50_ns"] > 0 for each in heads)
    assert server.leftovers(first_lease) == server.leftovers(run["lease"]["id"]) == []
