import { expect, test } from "vitest";

import { escapeHtml, type Figure, type Trace } from "./figure";
import { figureToSvg } from "./svg";

function drawn(trace: Trace, yaxis: Figure["layout"]["yaxis"] = { range: [0, 10] }) {
  const layout = { margin: { l: 20, r: 0, t: 0, b: 50 }, xaxis: { range: [0, 4] }, yaxis };
  const { strokes, labels } = figureToSvg({ data: [trace], layout }, 420, 150);
  return { paths: strokes.slice(1).map(({ d }) => d), labels };
}

test("a line is placed within the margins, and broken at a gap", () => {
  const { paths } = drawn({ mode: "lines", x: [0, 1, null, 4], y: [0, 5, null, 10] });
  expect(paths).toEqual(["M20 100L120 50M420 0"]);
});

test("a log axis gives each decade the same height, for ticks too", () => {
  const axis = { type: "log" as const, range: [0, 2], tickvals: [10], ticktext: ["10 ns"] };
  const { paths, labels } = drawn({ mode: "lines", x: [0, 4], y: [10, 100] }, axis);
  expect(paths).toEqual(["M20 50L420 0"]);
  expect(labels).toMatchObject([{ text: "10 ns", y: 54.2 }]);
});

test("an interval reaches from its low to its high", () => {
  const error_y = { type: "data" as const, array: [3], arrayminus: [1], width: 0 };
  expect(drawn({ x: [1], y: [5], error_y }).paths[0]).toContain("M120 20V60");
});

test("a tag's name is given back as it was written", () => {
  const { labels } = drawn({ x: [1], y: [5], text: [escapeHtml("<b>&lt;")] });
  expect(labels.map(({ text }) => text)).toEqual(["<b>&lt;"]);
});
