import { type KeyboardEvent, useId, useMemo, useState } from "react";

import { useChoice, useView } from "../address";
import type { Stacks } from "../api/profiles";
import type { Unit } from "../api/types";
import { SearchBox, Segments } from "../components/controls";
import { costText } from "../format/profiles";
import { counted, formatCount, formatShare } from "../format/units";
import { useTheme } from "../theme";
import "./flame.css";
import { FlameCanvas } from "./FlameCanvas";
import { neighbour, rowsOf, WIDTHS, zoomShowing } from "./layout";
import { COLOURS, css } from "./paint";
import { type Frame, search, type Tree, treeOf } from "./tree";

const MAX_SEARCH = 2000;
const WIDTH_LABELS = { both: "Both", base: "Base", head: "Head" };

interface Props {
  stacks: Stacks;
  unit: Unit;
  scenario: string;
}

export default function FlameGraph({ stacks, unit, scenario }: Props) {
  const tree = useMemo(() => treeOf(stacks), [stacks]);
  const [query, change] = useView();
  const [widths = "both", chooseWidths] = useChoice("widths", WIDTHS, String);
  const [zoom, zoomTo] = useZoom(tree);
  const [pixels, setPixels] = useState(0);
  const [selected, select] = useState<Frame>();
  const [hovered, hover] = useState<Frame>();
  const [theme, help, text] = [useTheme(), useId(), query.get("function") ?? ""];

  const view = useMemo(() => ({ zoom, widths, pixels }), [zoom, widths, pixels]);
  const rows = useMemo(() => rowsOf(view), [view]);
  const matches = useMemo(() => (text ? search(tree, text) : null), [tree, text]);
  const scene = useMemo(
    () => ({ tree, rows, matches, selected, theme }),
    [tree, rows, matches, selected, theme],
  );

  const goTo = (frame: Frame, within?: Frame) => {
    select(frame);
    hover(undefined);
    // The router renders late, so a zoom that is asked for is made even if it seems to be there.
    const wanted = within ?? zoomShowing(frame, view);
    if (within || wanted !== zoom) zoomTo(wanted);
  };
  const found = matches?.outermost ?? [];
  const place = useMemo(
    () => (selected && matches ? matches.outermost.indexOf(selected) : -1),
    [matches, selected],
  );
  const nextMatch = () => {
    const next = found[(place + 1) % found.length];
    if (next) goTo(next);
  };
  const press = (event: KeyboardEvent) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const from = selected ?? zoom;
    const next = neighbour(from, event.key, widths);
    if (next) goTo(next);
    else if (event.key === "Enter") goTo(from, from);
    else if (event.key === "Escape") goTo(tree.root, tree.root);
    else if (event.key === "n") nextMatch();
    else return;
    event.preventDefault();
  };

  const { less, same, more } = COLOURS[theme];
  return (
    <>
      <div className="row controls">
        <SearchBox
          label="Find a function"
          value={text}
          maxLength={MAX_SEARCH}
          onChange={(typed) => change({ function: typed || null })}
        />
        {found.length > 0 && <button onClick={nextMatch}>Next match</button>}
        <span className="muted small flame-found" role="status">
          {matches &&
            (found.length
              ? `${place < 0 ? "" : `${formatCount(place + 1)} of `}${counted(found.length, "place")}: ${costText(matches, unit)}`
              : "No function has that name.")}
        </span>
        <button onClick={() => goTo(tree.root, tree.root)} aria-disabled={zoom === tree.root}>
          Reset zoom
        </button>
        <Segments
          label="Widths from"
          value={widths}
          options={WIDTHS.map((each) => [each, WIDTH_LABELS[each]])}
          onChange={chooseWidths}
        />
      </div>
      <FlameCanvas
        {...{ scene, zoom }}
        label={`Flame graph of ${scenario}`}
        describedBy={help}
        onResize={setPixels}
        onHover={hover}
        onPick={(frame) => goTo(frame, frame)}
        onKeyDown={press}
      />
      <FrameFacts frame={hovered ?? selected ?? zoom} {...{ tree, unit }} />
      <div className="row spread muted small">
        <p id={help}>
          Callers are above, and width is cost per request. Click to zoom, or use the arrow keys,
          Enter and Escape. N goes to the next match.
        </p>
        <p className="row flame-key">
          Cheaper
          <span
            style={{ background: `linear-gradient(90deg, ${[less, same, more].map(css).join()})` }}
          />
          Costlier
        </p>
      </div>
    </>
  );
}

/** The address also holds the tree's size, since another profile numbers its frames otherwise. */
function useZoom({ root, frames }: Tree) {
  const [query, change] = useView();
  const [id = 0, size] = (query.get("frame") ?? "").split("-").map(Number);
  const zoom = (size === frames.length && frames[id]) || root;
  const zoomTo = (frame: Frame) =>
    change({ frame: frame === root ? null : `${frame.id}-${frames.length}` });
  return [zoom, zoomTo] as const;
}

function FrameFacts({ frame, tree, unit }: { frame: Frame; tree: Tree; unit: Unit }) {
  const own = { base: frame.ownBase, head: frame.ownHead };
  return (
    <div className="flame-facts small" role="status" aria-label="Frame">
      <code>{frame.name}</code>
      <p className="row">
        <span>{costText(frame, unit)}</span>
        {frame.parent && (
          <>
            <span className="muted">Without what it calls: {costText(own, unit)}</span>
            <span className="muted">{formatShare(frame.head / (tree.root.head || 1))} of head</span>
          </>
        )}
      </p>
    </div>
  );
}
