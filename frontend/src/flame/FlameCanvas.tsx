import {
  type KeyboardEvent,
  type MouseEvent,
  useEffectEvent,
  useLayoutEffect,
  useRef,
} from "react";

import { frameAt } from "./layout";
import { paint, ROW, type Scene } from "./paint";
import type { Frame } from "./tree";

const MOST_ROWS_IN_SIGHT = 24;
const ROWS_OF_CONTEXT = 2;

interface Props {
  scene: Scene;
  zoom: Frame;
  label: string;
  describedBy: string;
  onResize: (pixels: number) => void;
  onHover: (frame: Frame | undefined) => void;
  onPick: (frame: Frame) => void;
  onKeyDown: (event: KeyboardEvent) => void;
}

/** The canvas is only as tall as what is in sight, and is drawn again as that scrolls. */
export function FlameCanvas(props: Props) {
  const { scene, zoom, label, describedBy, onResize, onHover, onPick, onKeyDown } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const height = ROW * Math.min(scene.tree.depth + 1, MOST_ROWS_IN_SIGHT);
  const draw = () => {
    if (canvas.current) paint(canvas.current, scroller.current?.scrollTop ?? 0, scene);
  };

  const resized = useEffectEvent(() => onResize(canvas.current?.clientWidth ?? 0));
  useLayoutEffect(() => {
    resized();
    const observer = new ResizeObserver(() => resized());
    if (canvas.current) observer.observe(canvas.current);
    return () => observer.disconnect();
  }, []);

  const { depth } = scene.selected ?? zoom;
  const hasRow = depth < scene.rows.length;
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element || !hasRow) return;
    const lowest = (depth + 1 + ROWS_OF_CONTEXT) * ROW - height;
    const highest = (depth - ROWS_OF_CONTEXT) * ROW;
    element.scrollTo(0, Math.min(Math.max(element.scrollTop, lowest), highest));
  }, [depth, hasRow, height]);

  useLayoutEffect(() => {
    if (canvas.current) paint(canvas.current, scroller.current?.scrollTop ?? 0, scene);
  }, [scene]);

  const under = ({ nativeEvent: { offsetX, offsetY } }: MouseEvent) =>
    frameAt(scene.rows, Math.floor((offsetY + (scroller.current?.scrollTop ?? 0)) / ROW), offsetX);
  return (
    <div
      ref={scroller}
      className="flame"
      role="application"
      aria-label={label}
      aria-describedby={describedBy}
      tabIndex={0}
      style={{ height }}
      onScroll={draw}
      onKeyDown={onKeyDown}
    >
      <div style={{ height: Math.max(height, ROW * scene.rows.length) }}>
        <canvas
          ref={canvas}
          style={{ height }}
          onMouseMove={(event) => onHover(under(event))}
          onMouseLeave={() => onHover(undefined)}
          onClick={(event) => {
            const frame = under(event);
            if (frame) onPick(frame);
          }}
        />
      </div>
    </div>
  );
}
