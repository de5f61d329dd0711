"""The comparison's page for loads other than one URL, measured for real."""

import re

import yaml
from playwright.sync_api import expect

from support.benches import SERVE
from support.projects import api, patiently
from support.repos import Repo

BRIEF = {"warmup": "0", "duration": "1s", "budget": "1s", "watch": {"errors": {"max": 10**6}}}
MIX = [{"name": "browse", "weight": 3}, {"name": "buy", "method": "POST", "expect": 201}]
LOADS = {
    "busy": [
        {"name": "api", "rps": 100, "connections": 16, "requests": MIX, "trace": "100%"},
        {"name": "storm", "handshakes": True, "rps": 20, "connections": 32},
        {"idle": 20},
    ],
    "limit": {"rps": 200, "capacity": {"p99": "5s", "error_rate": "99%", "max_rps": 200}},
}


def test_each_kind_has_its_own_card(visit, enter, shared_up, tmp_path):
    scenarios = {name: BRIEF | {"load": load} for name, load in LOADS.items()}
    spec = {"target": {"start": f"{SERVE} --tls", "tls": True}, "scenarios": scenarios}
    repo = Repo(tmp_path / "repo")
    repo.commit("Serve", {"tailwatch.yml": yaml.safe_dump(spec)})
    repo.commit("Add a README", {"README": ""})
    api(shared_up, "/projects", "POST", name="kinds", repository=str(repo.path), history=0)
    address = f"/runs/{api(shared_up, '/projects/kinds/runs', 'POST', ref='main')['id']}"
    patiently(lambda: api(shared_up, address)["ended_at"])
    run = api(shared_up, address)
    assert run["state"] == "finished", run["summary"]

    page = enter(f"/comparisons/{run['comparisons'][0]['id']}?scenario=busy")

    names = visit.card("By load and request")
    expect(names.get_by_role("row", name="storm")).to_contain_text("handshakes/s")
    expect(names.get_by_role("row", name="buy")).to_contain_text("0 req/s")
    names.get_by_label("Load or request").select_option("browse")
    expect(page).to_have_url(re.compile("subject=browse"))
    assert len(visit.traces("By load and request")) == 2
    expect(visit.card("Idle connections")).to_contain_text(re.compile(r"\d+ of 20"))
    expect(visit.card("Slowest traces")).to_contain_text(re.compile("[0-9a-f]{32}"))
    assert visit.serious_violations() == []

    page.get_by_label("Scenario", exact=True).select_option("limit")

    assert visit.traces("Capacity")["Limit, 5 s"]["y"] == [5e9, 5e9]
    expect(visit.card("Capacity")).to_contain_text("highest rate that the spec allows")
    assert visit.serious_violations() == []
