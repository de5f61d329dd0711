"""A flame graph of 50,000 stacks in Chromium: its first drawing, and its answer to each input."""

import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from support.browser import DESKTOP, Visit, chromium
from support.flames import write_profiled_project
from support.live import table
from support.services import running_up

LOADS, REPEATS, ROW = 5, 20, 20
# Each drawing begins by setting the font. It is on the screen once the next frame is over.
WATCH = """
const afterFrame = (note) => requestAnimationFrame(() => setTimeout(() => note(performance.now())));
const { measureText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.measureText = function (text) {
  if (this.canvas.closest(".flame")) afterFrame((now) => (window.drawnAt = now));
  return measureText.call(this, text);
};
new MutationObserver((changes) => {
  if (changes.some(({ target }) => target.parentElement?.closest(".flame-facts")))
    afterFrame((now) => (window.toldAt = now));
}).observe(document, { characterData: true, subtree: true });
for (const kind of ["keydown", "mousemove", "click", "wheel"])
  addEventListener(kind, (event) => (window.askedAt = event.timeStamp), true);
"""


def settled(page, moment):
    """When the last of it happened, once nothing more does."""
    seen = None
    for _ in range(300):
        page.wait_for_timeout(100)
        if (now := page.evaluate(f"window.{moment}")) and now == seen:
            return now
        seen = now
    raise SystemExit(f"The page never set {moment}.")


def answer_ms(page, act, moment="drawnAt"):
    page.evaluate(f"window.{moment} = 0")
    act()
    return settled(page, moment) - page.evaluate("askedAt")


def answers(page):
    graph = page.get_by_role("application")
    canvas, search = graph.locator("canvas"), page.get_by_label("Find a function")
    times = {}

    def timed(name, act, moment="drawnAt"):
        times.setdefault(name, []).append(answer_ms(page, act, moment))

    for turn in range(REPEATS):
        spot = {"x": 400 + 10 * turn, "y": 2 * ROW + 5}
        timed("Hover", lambda spot=spot: canvas.hover(position=spot), "toldAt")
        timed("Zoom in", lambda spot=spot: canvas.click(position=spot))
        timed("An arrow key", lambda: graph.press("ArrowDown"))
        timed("Zoom out", lambda: graph.press("Escape"))
        search.fill(("decode", "::", "tls", "9")[turn % 4])
        # Leaving the box searches at once, without waiting for a pause in the typing.
        timed("Search", lambda: search.press("Tab"))
        timed("Next match", lambda: graph.press("n"))
        graph.press("Escape")
        page.mouse.move(0, 0)
    return times


def main(stacks=50_000):
    with (
        tempfile.TemporaryDirectory(prefix="tailwatch-bench-") as folder,
        running_up(Path(folder, "home")) as up,
        chromium() as browser,
    ):
        made = write_profiled_project(up, "flames", stacks)
        visit = Visit(browser, up.url, **DESKTOP)
        page, loads = visit.page, []
        page.goto(up.login_url)
        visit.settle()
        page.add_init_script(WATCH)
        for _ in range(LOADS):
            page.goto(f"/comparisons/{made['comparison']}?scenario=steady#profile")
            expect(page.get_by_role("application")).to_be_visible(timeout=300_000)
            loads.append(settled(page, "drawnAt"))
        visit.settle()
        print(f"{int(stacks):,} stacks, in {made['frames']:,} frames")
        rows = {"From opening the page": loads} | answers(page)
        table(
            ("Until drawn, ms. Bar for an input: under 100", "Median", "Slowest"),
            *(
                (n, f"{statistics.median(each):.0f}", f"{max(each):.0f}")
                for n, each in rows.items()
            ),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
