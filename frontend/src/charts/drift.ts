import type { Point, Unit } from "../api/types";

export interface Level {
  value: number;
  /** No pair links this point to an earlier one, so a chain starts here, at the measured value. */
  startsChain: boolean;
}

/**
 * Each point's value with the machine's drift removed: its base's level, moved by the change that
 * their paired rounds measured. A ratio holds on any machine, but only for its own workload.
 */
export function withoutDrift(points: Point[], unit: Unit): Level[] {
  const levels = new Map<string, number>();
  return points.map(({ commit, base, change, value, workload }) => {
    const key = `${workload} ${commit.sha}`;
    const from = base === null ? undefined : levels.get(`${workload} ${base}`);
    const chained =
      from === undefined || change === null
        ? undefined
        : unit === "fraction"
          ? from + change
          : from * (1 + change);
    // A commit has a second point where it was measured again, as a base on another machine.
    const level = levels.get(key) ?? chained;
    levels.set(key, level ?? value);
    return { value: level ?? value, startsChain: level === undefined };
  });
}
