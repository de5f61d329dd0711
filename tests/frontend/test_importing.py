"""Uploading another tool's results."""

import re

from playwright.sync_api import expect

from support.browser import DESKTOP, Visit
from support.imports import data_js, many_commits, noisy
from support.projects import api
from support.repos import Repo


def test_an_uploaded_history_gets_a_trend_and_a_finding(browser, shared_up, tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.commit("Start")
    commits = many_commits(repo, 30)
    api(shared_up, "/projects", "POST", name="uploads", repository=str(repo.path), history=0)
    file = tmp_path / "data.js"
    file.write_text(data_js(["f" * 40, *commits], Parse=noisy((100, 21), (150, 10))))

    visit = Visit(browser, shared_up.url, **DESKTOP)
    page = visit.page
    page.goto("/login?next=/projects/uploads/imports")
    visit.sign_in(shared_up.wait_for_output(r"Password: +(\S+)")[1])
    page.get_by_label("File").set_input_files(file)
    assert visit.serious_violations() == []
    page.get_by_role("button", name="Import").click()

    expect(page.get_by_text("lacks 1 of the history's 31 commits")).to_be_visible()
    page.get_by_role("link", name=re.compile(r"Finding \d+")).click()
    expect(visit.card("How sure")).to_contain_text("not measured again")
    assert visit.traces("Trend")["Culprit"]["x"] == [21]
    page.goto("/projects/uploads/trends?table=open")
    page.get_by_role("link", name="Change 7").click()
    expect(page).to_have_url(re.compile(rf"/imports/\d+\?commit={commits[7]}"))
    expect(page.get_by_role("link", name="time of Parse")).to_be_visible()
    assert visit.errors == []
