"""`compare` on a real nginx whose configuration is broken by a commit."""

import pytest
import yaml

from support.repos import Repo, server_repo, spec_text
from support.upstream import program

NGINX = """
daemon off; master_process off; pid pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen ${{ HOST }}:${{ PORT }};
        root .;
        location /ping { return 200 pong; }
        location /page.html { %s }
    }
}
"""
GZIP = "gzip on;"


@pytest.fixture
def shop(tmp_path):
    requests = [{"name": "ping", "path": "/ping"}, {"name": "page", "path": "/page.html"}]
    load = {"rps": 400, "headers": {"Accept-Encoding": "gzip"}, "requests": requests}
    spec = {
        "target": {
            "templates": {"nginx.conf": "nginx.in"},
            "ready": "tcp",
            "start": f'exec {program("nginx")} -e stderr -p "$PWD" -c nginx.conf',
        },
        "scenarios": {
            "steady": {"load": load, "warmup": "0", "duration": "150ms"}
            | {"watch": {"p50": {"max": "10s"}}}
        },
    }
    repo = Repo(tmp_path / "shop")
    page = "".join(f"<p>Item {number}</p>\n" for number in range(400))
    files = {"tailwatch.yml": yaml.safe_dump(spec), "page.html": page}
    repo.commit("Serve", files | {"nginx.in": NGINX % ""})
    return repo


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ("return 302 /login;", "Head's responses to page are 3xx, and base's 2xx."),
        ('return 200 "";', "Head's responses to page are smaller: 0 B on average"),
    ],
)
def test_a_page_that_is_no_longer_served_fails(shop, change, told):
    shop.commit("Break the page", {"nginx.in": NGINX % change})
    status, result = shop.tailwatch_json("compare", "HEAD~", "HEAD")
    assert (status, result["verdict"], result["error"]) == (2, "failed", None)
    assert told in result["metrics"][0]["note"]


def test_compression_is_accepted_by_a_flag_or_by_a_later_commits_message(shop):
    shop.commit("Compress", {"nginx.in": NGINX % GZIP})
    assert shop.tailwatch("compare", "HEAD~", "HEAD").returncode == 2
    assert shop.tailwatch("compare", "HEAD~", "HEAD", "--accept", "steady/sizes").returncode == 0
    shop.commit("Accept it\n\nTailwatch-Accept: steady")
    accepted = shop.tailwatch("compare", "HEAD~2", "HEAD")
    assert accepted.returncode == 0
    assert "this change was accepted" in accepted.stdout


def test_accepting_a_scenario_that_does_not_exist_is_an_error(shop):
    done = shop.tailwatch("compare", "HEAD", "HEAD", "--accept", "stedy")
    assert (done.returncode, "There is no scenario 'stedy'" in done.stderr) == (2, True)


def test_a_slowdown_that_starves_short_flat_out_trials_is_a_regression(tmp_path):
    repo = server_repo(tmp_path / "repo", spec_text(load={"connections": 1}, duration="200ms"))
    repo.plant("Wait", WAIT_US=40_000)
    status, result = repo.tailwatch_json("compare", "HEAD~", "HEAD")
    (p50,) = result["metrics"]
    assert (status, p50["verdict"]) == (1, "regressed")
    assert p50["head"] > 40e6
    assert p50["head"] == pytest.approx(p50["base"] * (1 + p50["change"]))


def test_a_spec_that_is_mended_but_not_committed_is_pointed_out(tmp_path):
    repo = server_repo(tmp_path / "repo", spec_text())
    repo.commit("Mistype a key", {"tailwatch.yml": spec_text() + "\nbiuld: make\n"})
    assert "is valid now" not in repo.tailwatch("measure").stderr
    (repo.path / "tailwatch.yml").write_text(spec_text())
    done = repo.tailwatch("measure")
    assert done.returncode == 2
    assert "tailwatch.yml is valid now, but Tailwatch reads the commit's" in done.stderr
