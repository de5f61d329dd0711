"""What earlier releases stored is restored, migrated, and read through the API."""

import json
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import services
from support.projects import api
from tailwatch.core import formats
from tailwatch.core.results.comparison import ComparisonResult
from tailwatch.core.results.rounds import Round

RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/backup.zip"))
ENV = {"TAILWATCH_BASE_URL": "http://tailwatch.example.com"} | {
    f"TAILWATCH_KEEP_{kind}_DAYS": "0" for kind in ("LOGS", "PROFILES")
}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def differences(then, now, place):
    """An answer may have gained keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = [(key, then[key], now.get(key, "(missing)")) for key in then]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = [(index, *pair) for index, pair in enumerate(zip(then, now, strict=True))]
    else:
        same = now == (pytest.approx(then) if isinstance(then, float) else then)
        return [] if same else [f"{place}: {then!r:.100} became {now!r:.100}"]
    return [each for key, *pair in pairs for each in differences(*pair, f"{place} {key}")]


def test_there_is_a_release_to_open():
    assert RELEASES


def test_its_backup_becomes_a_home_that_answers_as_it_did(release, tmp_path):
    home, again = tmp_path / "home", tmp_path / "again.zip"
    command = [*services.TAILWATCH, "restore", release / "backup.zip"]
    subprocess.run(command, env=services.environment_for(home), check=True, timeout=600)
    answers = json.loads((release / "answers.json").read_text())

    with services.running_up(home, env=ENV) as up:
        for route, then in answers.items():
            assert differences(then, api(up, route), route) == []
        assert answers["/projects/shop/findings"]["items"]
        assert api(up, "/projects/shop")["repository"] == "/srv/example/shop"

        comparisons = [route.removesuffix("/rounds") for route in answers if "/rounds" in route]
        for part in ("trials", "details"):
            figures = [api(up, f"{each}/{part}") for each in comparisons]
            assert any(figures)
        assert api(up, "/projects/shop/trend/chart?scenario=steady&metric=p50")
        assert api(up, "/fleets", "POST", name="new", module="local")["name"] == "new"

        made, refused = up.cli("backup", again), up.cli("restore", again)
    assert "1 finding and" in made.stderr
    assert f"Keep a copy of encryption_key in {home}/secrets.json" in made.stderr
    assert (refused.returncode, "is already running" in refused.stderr) == (2, True)
    # The restored project goes on, so its overdue check for creep may have a log by now.
    new_run = 1 + sum(bool(re.fullmatch(r"/runs/\d+", route)) for route in answers)
    kept = {k: v for k, v in files_in(again).items() if f"/runs/{new_run}/log/" not in k}
    assert kept == files_in(release / "backup.zip")


def files_in(backup):
    with zipfile.ZipFile(backup) as archive:
        return json.loads(archive.read("manifest.json"))["files"]


def test_its_result_files_are_read(release):
    exported = json.loads((release / "comparison.json").read_text())
    result = ComparisonResult.model_validate(exported["result"])
    assert differences(exported["result"], result.model_dump(mode="json"), "result") == []
    assert Round.model_validate(exported["rounds"][0]).trials["head"].latency
    for kind in ("json", "tailwatch"):
        with (release / f"load-{kind}.json").open("rb") as file:
            imported = formats.read(file, file.name, None)
        assert imported.results[0].metrics["p50"].value > 0


def test_it_holds_nothing_of_the_machine_that_made_it(release):
    with zipfile.ZipFile(release / "backup.zip") as archive:
        texts = {name: archive.read(name) for name in archive.namelist()}
    assert texts["database/accounts_apitoken.tsv"] == b""
    texts |= {path.name: path.read_bytes() for path in release.glob("*.json")}
    signs = (b"/tmp/", b"/root/", b".venv", b"PRIVATE KEY", b"pbkdf2")
    assert [(name, sign) for name, text in texts.items() for sign in signs if sign in text] == []
