"""Warm leases, cancelling, retrying and checking, by the commands."""

import json

import pytest

from support import lab
from support.projects import api
from support.services import wait_until


def test_a_build_is_cancelled_and_its_retries_share_a_warm_lease(server):
    control = server.add_gated_fleet("warm")
    (control / "hold-build").touch()
    hold = f"touch {control}/building; while [ -e {control}/hold-build ]; do sleep 0.1; done; "
    server.add_project("warm", "local", before_build=hold)
    assert server.cli("project", "set", "warm", "--fleet", "warm").returncode == 0
    cancelled = server.queue("warm")
    wait_until((control / "building").exists)
    assert lab.leftovers(control.name)

    assert server.cli("cancel", cancelled).stdout == f"Cancelled run {cancelled}.\n"
    stopped = server.run(cancelled)
    assert stopped["state"] == "cancelled"
    assert server.leftovers(stopped["lease"]["id"]) == []
    assert lab.leftovers(control.name) == []  # The build, which never got its signal to go on.
    assert "already ended" in server.cli("cancel", cancelled).stderr

    (control / "hold-build").unlink()
    first = api(server, f"/runs/{cancelled}/retry", "POST")["id"]
    waited = server.cli("retry", cancelled, "--wait", "--json")
    assert waited.returncode == 0, waited.stderr
    assert json.loads(waited.stdout)["head"] == stopped["head"]["sha"]
    assert "VM hours and cost" in waited.stderr
    cold, warm = server.run(first), server.run(first + 1)
    assert cold["lease"]["id"] == warm["lease"]["id"] != stopped["lease"]["id"]
    assert [each["purpose"] for each in cold["comparisons"]] == ["main", "noise_check"]
    assert [each["purpose"] for each in warm["comparisons"]] == ["main"]
    assert warm["cost"] == pytest.approx(36 * warm["vm_hours"])
    assert 0 < cold["cost"] + warm["cost"] < api(server, "/fleets/warm")["this_month"]["cost"]
    assert server.run(cancelled) == stopped | {"lease": server.run(cancelled)["lease"]}

    assert server.cli("fleet", "set", "warm", "--idle", "2s").returncode == 0
    assert server.leftovers(warm["lease"]["id"]) == []


def test_fleet_check_reports_noise_and_destroys_with_opentofu(server):
    assert server.cli("fleet", "add", "tofu", "local", "--tool", "opentofu").returncode == 0
    checked = server.cli("fleet", "check", "tofu")
    assert checked.returncode == 0, checked.stderr
    for expected in ("local (target and generator)", "7 sliced rounds", "7 rounds of whole trials"):
        assert expected in checked.stdout
    assert "Sandboxed by Landlock" in checked.stdout
    ((check_id,),) = server.sql("SELECT max(id) FROM fleets_fleetcheck")
    check = api(server, f"/fleet-checks/{check_id}")
    (host,) = check["report"]["hosts"]
    assert len(host["noise"]) >= 5
    assert all(source["name"] in checked.stdout for source in host["noise"])
    assert all(each["p50"]["head"] > 0 for each in check["report"]["identical_builds"])
    assert "OpenTofu" in api(server, f"/fleet-checks/{check_id}/log")["text"]
    assert api(server, "/fleets/tofu")["leases"] == []
    assert server.leftovers(check["lease_id"]) == []
