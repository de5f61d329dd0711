/** Both sides' stacks as one tree. Nothing recurses, since a stack may be of any depth. */

import type { Stacks } from "@/shared/api/types";

export interface Frame {
  id: number;
  name: string;
  /** Its index in `CallTree.names`. */
  nameId: number;
  parent: Frame | null;
  children: Frame[];
  depth: number;
  ownBase: number;
  ownHead: number;
  /** `base` and `head` include the cost of everything that the frame calls. */
  base: number;
  head: number;
}

export interface CallTree {
  root: Frame;
  /** By id, which puts each after its parent. */
  frames: Frame[];
  names: string[];
  depth: number;
  largestChange: number;
}

export function buildTree(stacks: Stacks): CallTree {
  const frames: Frame[] = [];
  const add = (nameId: number, parent: Frame | null, base = 0, head = 0) => {
    const frame: Frame = {
      id: frames.length,
      name: stacks.names[nameId] ?? "Everything",
      nameId,
      parent,
      children: [],
      depth: parent ? parent.depth + 1 : 0,
      ownBase: base,
      ownHead: head,
      base,
      head,
    };
    frames.push(frame);
    parent?.children.push(frame);
    return frame;
  };
  const root = add(-1, null);
  stacks.name.forEach((nameId, at) => {
    add(nameId, frames[(stacks.parent[at] ?? -1) + 1] ?? root, stacks.base[at], stacks.head[at]);
  });
  let depth = 0;
  let largestChange = 0;
  for (const frame of frames.toReversed()) {
    depth = Math.max(depth, frame.depth);
    largestChange = Math.max(largestChange, Math.abs(frame.head - frame.base));
    if (frame.parent) {
      frame.parent.base += frame.base;
      frame.parent.head += frame.head;
    }
  }
  return { root, frames, names: stacks.names, depth, largestChange };
}

const sorted = new WeakSet<Frame>();

/** Sorted by name, so that frames keep their order whichever side sets the widths. */
export function childrenOf(frame: Frame): Frame[] {
  if (!sorted.has(frame)) {
    frame.children.sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
    sorted.add(frame);
  }
  return frame.children;
}

/** From the root down to the frame itself. */
export function pathTo(frame: Frame): Frame[] {
  const path = [];
  for (let each: Frame | null = frame; each; each = each.parent) path.push(each);
  return path.reverse();
}

export interface Matches {
  has: (frame: Frame) => boolean;
  /** Those with no match above them, the largest change first. */
  outermost: Frame[];
  /** `base` and `head` total the outermost matches, so recursion counts once. */
  base: number;
  head: number;
}

/** Matches any part of a name, ignoring case. Text in double quotes must match the whole name. */
export function searchTree({ frames, names }: CallTree, text: string): Matches {
  const exact = /^"(.+)"$/s.exec(text)?.[1];
  const part = text.toLowerCase();
  const fits = names.map((name) => (exact ? name === exact : name.toLowerCase().includes(part)));
  const has = ({ nameId }: Frame) => fits[nameId] === true;
  const covered = new Uint8Array(frames.length);
  const found: Matches = { has, outermost: [], base: 0, head: 0 };
  for (const frame of frames) {
    const isBelowOne = frame.parent !== null && covered[frame.parent.id] === 1;
    if (isBelowOne || has(frame)) covered[frame.id] = 1;
    if (!isBelowOne && has(frame)) {
      found.outermost.push(frame);
      found.base += frame.base;
      found.head += frame.head;
    }
  }
  found.outermost.sort((a, b) => Math.abs(b.head - b.base) - Math.abs(a.head - a.base));
  return found;
}
