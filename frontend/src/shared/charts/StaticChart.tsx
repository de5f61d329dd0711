import { useLayoutEffect, useRef, useState } from "react";

import type { Figure } from "./figure";
import { figureToSvg, tracePaths } from "./svg";

const LEGEND_LINE = [
  [0, 10],
  [30, 10],
] as const;
const LEGEND_BAND = [
  [0, 10],
  [30, 10],
  [30, 16],
  [0, 16],
] as const;

/** The figure without hover or zoom, for the second or so that Plotly takes to load. */
export function StaticChart({ figure }: { figure: Figure }) {
  const ref = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState<DOMRect>();
  useLayoutEffect(() => setSize(ref.current?.getBoundingClientRect()), []);
  const { strokes = [], labels = [] } = size ? figureToSvg(figure, size.width, size.height) : {};
  const named = figure.data.filter(({ name, showlegend }) => name && showlegend !== false);
  return (
    <div ref={ref} className="still">
      <svg>
        {strokes.map((stroke, index) => (
          <path key={index} {...stroke} />
        ))}
        {labels.map(({ x, y, text, anchor }, index) => (
          <text key={index} x={x} y={y} textAnchor={anchor}>
            {text}
          </text>
        ))}
      </svg>
      <p style={{ marginLeft: figure.layout.margin?.l }}>
        {named.map((trace) => (
          <span key={trace.name}>
            <svg>
              {tracePaths(
                trace,
                trace.fill ? [...LEGEND_BAND] : trace.line ? [...LEGEND_LINE] : [[15, 10]],
              ).map((stroke, index) => (
                <path key={index} {...stroke} />
              ))}
            </svg>
            {trace.name}
          </span>
        ))}
      </p>
    </div>
  );
}
