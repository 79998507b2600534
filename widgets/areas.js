// The areas as they stood at some step, and painting them on a picture whose nodes hold still.

/** @import { Canvas } from "./canvas.js" */
/** @import { Area, Step } from "./types.js" */

import { svg } from "./dom.js";

/** @typedef {{colour: string, label: string}} AreaStyle */

const AREA_COLOURS = 7;

// An area's label, in pixels.
const LABEL_HEIGHT = 18;
const LABEL_BASELINE = 13;
const LABEL_CHAR_WIDTH = 7;
const LABEL_PADDING = 4;
const LABEL_OFFSET = { x: 3, y: -11 }; // of its top right corner, from a node's top left

/** @param {number} index */
export function areaColour(index) {
  return `var(--gk-area-${index % AREA_COLOURS})`;
}

/**
 * @param {Area[]} areas
 * @returns {Map<string, Area>} each op's area
 */
export function areasByOp(areas) {
  const areaOf = new Map();
  for (const area of areas) {
    for (const op of area.ops) areaOf.set(op, area);
  }
  return areaOf;
}

/**
 * Replay a planner's recorded changes.
 * @param {string[]} ops every op, each of which starts as an area of its own
 * @param {Step[]} steps
 * @returns {Map<string, Area>} each op's area after `steps`
 */
export function replayAreas(ops, steps) {
  const areaOf = areasByOp(ops.map((op) => ({ ops: [op], copies: [] })));
  const find = (/** @type {string} */ op) => /** @type {Area} */ (areaOf.get(op));

  /**
   * @param {Area} target
   * @param {Area} source
   */
  function merge(target, source) {
    if (source === target) return;
    for (const op of source.ops) areaOf.set(op, target);
    target.ops.push(...source.ops);
    target.copies.push(...source.copies);
  }

  /** @param {string} op */
  function detach(op) {
    const area = find(op);
    area.ops = area.ops.filter((other) => other !== op);
    areaOf.set(op, { ops: [op], copies: [] });
  }

  for (const [action, names] of steps.flatMap((step) => step.changes ?? [])) {
    const [first, ...rest] = names;
    if (action === "copy") {
      find(first).copies.push(...rest);
    } else if (action === "merge") {
      for (const op of rest) merge(find(first), find(op));
    } else if (action === "detach") {
      for (const op of names) detach(op);
    }
  }
  return areaOf;
}

/**
 * Colour and label the areas, and mark the edges between them.
 * @param {Canvas} canvas
 * @param {Map<string, Area>} areaOf
 * @param {(area: Area) => AreaStyle} styleOf
 */
export function paintAreas(canvas, areaOf, styleOf) {
  paintRegions(canvas, areaOf, styleOf);
  markEdges(canvas, areaOf);
  labelAreas(canvas, areaOf, styleOf);
}

/**
 * A region surrounds an op or an edge. An edge's region shows only if both ends are in one area.
 * @param {Canvas} canvas
 * @param {Map<string, Area>} areaOf
 * @param {(area: Area) => AreaStyle} styleOf
 */
function paintRegions(canvas, areaOf, styleOf) {
  for (const region of canvas.all(".region")) {
    const { op, from = "", to = "" } = region.dataset;
    const area = areaOf.get(op ?? from);
    const isShown = area !== undefined && (op !== undefined || area === areaOf.get(to));
    region.classList.toggle("shown", isShown);
    if (isShown) region.style.setProperty("--area", styleOf(area).colour);
  }
}

/**
 * An edge between two areas is cut, and goes through memory, unless its consumer recomputes the value.
 * @param {Canvas} canvas
 * @param {Map<string, Area>} areaOf
 */
function markEdges(canvas, areaOf) {
  for (const edge of canvas.all(".edge")) {
    const { from = "", to = "" } = edge.dataset;
    const source = areaOf.get(from);
    const target = areaOf.get(to);
    const crossesAreas = source !== undefined && target !== undefined && source !== target;
    const isRecomputed = crossesAreas && target.copies.includes(from);
    edge.classList.toggle("copied", isRecomputed);
    edge.classList.toggle("cut", crossesAreas && !isRecomputed);
    const label = /** @type {SVGElement | null} */ (edge.querySelector(".weight"));
    if (label) {
      label.dataset.bytes ??= label.textContent ?? "";
      label.textContent = isRecomputed ? "recomputed" : label.dataset.bytes;
    }
  }
}

/**
 * An area may be drawn as several connected components. The first node of each gets the label.
 * @param {Canvas} canvas
 * @param {Map<string, Area>} areaOf
 * @param {(area: Area) => AreaStyle} styleOf
 */
function labelAreas(canvas, areaOf, styleOf) {
  for (const oldLabel of canvas.all(".area-number")) oldLabel.remove();
  const componentOf = connectedComponents(canvas, areaOf);
  const labelled = new Set();
  for (const node of canvas.nodes.values()) {
    const area = areaOf.get(node.name);
    const component = componentOf(node.name);
    if (!area || labelled.has(component)) continue;
    labelled.add(component);
    const style = styleOf(area);
    if (style.label) canvas.layer.append(areaLabel(node.rect, style));
  }
}

/**
 * Union-find over the drawn edges that stay within an area.
 * @param {Canvas} canvas
 * @param {Map<string, Area>} areaOf
 * @returns {(op: string) => string} gives the op that represents an op's component
 */
function connectedComponents(canvas, areaOf) {
  const parents = new Map();
  /** @param {string} op */
  function rootOf(op) {
    let root = op;
    while (parents.has(root)) root = parents.get(root);
    return root;
  }
  for (const edge of canvas.all(".edge")) {
    const { from = "", to = "" } = edge.dataset;
    const isWithinArea = areaOf.has(from) && areaOf.get(from) === areaOf.get(to);
    if (isWithinArea && rootOf(from) !== rootOf(to)) parents.set(rootOf(to), rootOf(from));
  }
  return rootOf;
}

/**
 * @param {number[]} rect of the node to put it beside
 * @param {AreaStyle} style
 */
function areaLabel([x, y], { colour, label }) {
  const width = Math.max(LABEL_HEIGHT, LABEL_CHAR_WIDTH * label.length + 2 * LABEL_PADDING);
  const transform = `translate(${x + LABEL_OFFSET.x},${y + LABEL_OFFSET.y})`;
  return svg(
    "g",
    { class: "area-number", transform, style: `--area:${colour}` },
    svg("rect", { x: -width, width, height: LABEL_HEIGHT, rx: LABEL_HEIGHT / 2 }),
    svg("text", { x: -width / 2, y: LABEL_BASELINE }, label),
  );
}
