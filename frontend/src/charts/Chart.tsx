import { useQuery } from "@tanstack/react-query";
import type { PlotlyHTMLElement } from "plotly.js";
import { useEffect, useRef, useSyncExternalStore } from "react";

import { DARK, type Figure, LIGHT, type Palette } from "./figure";

const darkScheme = window.matchMedia("(prefers-color-scheme: dark)");

function watchScheme(notify: () => void) {
  darkScheme.addEventListener("change", notify);
  return () => darkScheme.removeEventListener("change", notify);
}

export function usePalette(): Palette {
  return useSyncExternalStore(watchScheme, () => (darkScheme.matches ? DARK : LIGHT));
}

function usePlotly() {
  return useQuery({
    queryKey: ["plotly"],
    queryFn: async () => (await import("plotly.js-basic-dist-min")).default,
    staleTime: Infinity,
    gcTime: Infinity,
    structuralSharing: false,
  });
}

interface Props {
  figure: Figure;
  label: string;
  /** Gets the `customdata` of the point that was clicked. */
  onPick?: (id: number) => void;
}

export function Chart({ figure, label, onPick }: Props) {
  const { data: plotly, isError } = usePlotly();
  const ref = useRef<HTMLDivElement>(null);

  useEffect(() => {
    const element = ref.current;
    if (!plotly || !element) return;
    // Plotly writes into what it is given.
    const { data, layout } = structuredClone(figure);
    void plotly.react(element, data, layout, { displayModeBar: false, showTips: false });
    const plot = element as unknown as PlotlyHTMLElement;
    plot.removeAllListeners("plotly_click");
    plot.on("plotly_click", ({ points }) => {
      const id = points[0]?.customdata;
      if (typeof id === "number") onPick?.(id);
    });
  }, [plotly, figure, onPick]);

  useEffect(() => {
    const element = ref.current;
    if (!plotly || !element) return;
    let width = element.clientWidth;
    const observer = new ResizeObserver(() => {
      if (element.clientWidth && element.clientWidth !== width) plotly.Plots.resize(element);
      width = element.clientWidth;
    });
    observer.observe(element);
    return () => {
      observer.disconnect();
      plotly.purge(element);
    };
  }, [plotly]);

  if (isError) return <p role="alert">The chart could not be loaded. Reload the page.</p>;
  if (!plotly) return <div className="chart skeleton" role="status" aria-label="Loading a chart" />;
  return (
    <div className={onPick ? "chart pickable" : "chart"} role="img" aria-label={label}>
      <div ref={ref} />
    </div>
  );
}
