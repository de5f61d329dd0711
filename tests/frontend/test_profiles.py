"""A profile on the comparison's page and on the finding's, with 50,000 stacks."""

import pytest
from playwright.sync_api import expect

from support.flames import SLOWED, write_profiled_project

ROW = 20
# The colour at a place in the canvas, given in the page's pixels.
COLOUR = """(canvas, {x, y}) => {
  const copy = new OffscreenCanvas(1, 1).getContext("2d");
  copy.drawImage(canvas, -x * devicePixelRatio, -y * devicePixelRatio);
  return [...copy.getImageData(0, 0, 1, 1).data];
}"""


@pytest.fixture(scope="module")
def profiled(shared_up):
    return write_profiled_project(shared_up, "flames", 50_000)


def parts(page):
    graph = page.get_by_role("application", name="Flame graph")
    return graph, graph.locator("canvas"), page.get_by_role("status", name="Frame")


def test_the_finding_leads_to_its_function_whose_name_stays_text(visit, enter, profiled):
    page = enter(f"/findings/{profiled['finding']}")
    why = visit.card("Why")
    expect(why.get_by_role("row").nth(1)).to_contain_text("+3 µs+2.7 µs to +3.3 µs2 µs5 µs")
    expect(why).not_to_contain_text("legacy_log")
    assert not [each for each in visit.requests if "FlameGraph" in each]

    why.get_by_role("link", name=SLOWED, exact=True).click()

    card, (_, canvas, frame) = visit.card("Profile"), parts(page)
    expect(card).to_contain_text("1 place: 2 µs → 5 µs (+3 µs)")
    expect(card.get_by_role("heading")).to_be_in_viewport()
    expect(card.get_by_role("rowheader").first).to_have_text(SLOWED)
    # It comes first among what `serve` calls, in the fourth row.
    spot = {"x": 2, "y": 3 * ROW + 3}
    red, green, blue, _ = canvas.evaluate(COLOUR, spot)
    assert red > 2 * max(green, blue)
    canvas.hover(position=spot)
    expect(frame.locator("code")).to_have_text(SLOWED)
    assert page.locator("main img").count() == 0 and not page.evaluate("window.ran")
    assert [each for each in visit.requests if "FlameGraph" in each]
    assert visit.serious_violations() == []
