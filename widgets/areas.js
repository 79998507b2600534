// Replaying a planner's recorded changes, to find the areas as they stood at some step.

/** @typedef {{ops: string[], copies: string[]}} Group */

/**
 * @param {string[]} ops every op, each of which starts as an area of its own
 * @param {import("./stepper.js").Step[]} steps
 * @returns {Map<string, Group>} each op's area
 */
export function replayAreas(ops, steps) {
  /** @type {Map<string, Group>} */
  const groups = new Map(ops.map((op) => [op, { ops: [op], copies: [] }]));
  for (const [action, names] of steps.flatMap((step) => step.changes ?? [])) {
    const first = /** @type {Group} */ (groups.get(names[0]));
    if (action === "copy") first.copies.push(...names.slice(1));
    for (const name of names) {
      const group = /** @type {Group} */ (groups.get(name));
      if (action === "merge" && group !== first) {
        for (const op of group.ops) groups.set(op, first).get(op)?.ops.push(op);
        first.copies.push(...group.copies);
      } else if (action === "detach") {
        group.ops = group.ops.filter((op) => op !== name);
        groups.set(name, { ops: [name], copies: [] });
      }
    }
  }
  return groups;
}
