from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support.browser import DESKTOP, Visit, chromium
from support.projects import api
from support.services import write_history


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, regressed_project, request):
    url = regressed_project.up.url
    visit = Visit(browser, url, **getattr(request, "param", DESKTOP))
    yield visit
    visit.page.close()
    assert visit.errors == []
    assert [each for each in visit.requests if not each.startswith(f"{url}/")] == []


@pytest.fixture
def finding(regressed_project):
    return api(regressed_project.up, urlsplit(regressed_project.finding_url).path)


@pytest.fixture
def enter(visit, regressed_project):
    def enter(address):
        visit.page.goto(address)
        visit.sign_in(regressed_project.password)
        expect(visit.page.get_by_role("button", name="Sign out")).to_be_visible()
        visit.settle()
        return visit.page

    return enter


@pytest.fixture(scope="session")
def long_project(shared_up):
    """1,200 commits and 50 series, written as rows."""
    write_history(shared_up, "long", "long", 1200)
    return "/projects/long"
