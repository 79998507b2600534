// The areas as they stood at some step, and painting them on a picture whose nodes hold still.

import { s } from "./dom.js";

/** @typedef {{ops: string[], copies: string[]}} Group */

const AREA_COLOURS = 7;

/** @param {number} index */
export const areaColour = (index) => `var(--gk-area-${index % AREA_COLOURS})`;

/** @param {Group[]} groups @returns {Map<string, Group>} each op's */
export function byOp(groups) {
  return new Map(groups.flatMap((group) => group.ops.map((op) => [op, group])));
}

/**
 * Replay a planner's recorded changes.
 * @param {string[]} ops every op, each of which starts as an area of its own
 * @param {import("./types.js").Step[]} steps
 */
export function replayAreas(ops, steps) {
  const groups = byOp(ops.map((op) => ({ ops: [op], copies: [] })));
  for (const [action, names] of steps.flatMap((step) => step.changes ?? [])) {
    const first = /** @type {Group} */ (groups.get(names[0]));
    if (action === "copy") first.copies.push(...names.slice(1));
    for (const name of names) {
      const group = /** @type {Group} */ (groups.get(name));
      if (action === "merge" && group !== first) {
        for (const op of group.ops) groups.set(op, first);
        first.ops.push(...group.ops);
        first.copies.push(...group.copies);
      } else if (action === "detach") {
        group.ops = group.ops.filter((op) => op !== name);
        groups.set(name, { ops: [name], copies: [] });
      }
    }
  }
  return groups;
}

/**
 * @param {import("./canvas.js").Canvas} canvas
 * @param {Map<string, Group>} groups
 * @param {(group: Group) => {colour: string, label?: string}} dress colour is never the only signal
 */
export function paintAreas(canvas, groups, dress) {
  for (const region of canvas.all(".region")) {
    const { op, from = "", to = "" } = region.dataset;
    const group = op !== undefined || groups.get(from) === groups.get(to) ? groups.get(op ?? from) : undefined;
    region.classList.toggle("shown", Boolean(group));
    if (group) region.style.setProperty("--area", dress(group).colour);
  }
  /** @type {Map<string, string>} */
  const joinedTo = new Map(); // an area may be drawn in several pieces, and each piece needs its label
  /** @param {string} op @returns {string} */
  const piece = (op) => (joinedTo.has(op) ? piece(joinedTo.get(op) ?? "") : op);
  for (const edge of canvas.all(".edge")) {
    const { from = "", to = "" } = edge.dataset;
    const [source, target] = [groups.get(from), groups.get(to)];
    const copied = Boolean(source !== target && target?.copies.includes(from));
    edge.classList.toggle("copied", copied);
    const weight = /** @type {SVGElement | null} */ (edge.querySelector(".weight"));
    if (weight) {
      weight.dataset.bytes ??= weight.textContent ?? "";
      weight.textContent = copied ? "recomputed" : weight.dataset.bytes;
    }
    edge.classList.toggle("cut", Boolean(source && target && source !== target && !copied));
    if (source && source === target && piece(from) !== piece(to)) joinedTo.set(piece(to), piece(from));
  }
  for (const old of canvas.all(".area-number")) old.remove();
  const labelled = new Set();
  for (const { name, rect } of canvas.nodes.values()) {
    const group = groups.get(name);
    const { colour = "", label = "" } = group ? dress(group) : {};
    if (!label || labelled.has(piece(name))) continue;
    labelled.add(piece(name));
    const width = Math.max(18, 7 * label.length + 8);
    const place = {
      class: "area-number",
      transform: `translate(${rect[0] + 3},${rect[1] - 11})`,
      style: `--area:${colour}`,
    };
    canvas.layer.append(
      s("g", place, s("rect", { x: -width, width, height: 18, rx: 9 }), s("text", { x: -width / 2, y: 13 }, label)),
    );
  }
}
