// The inspector's cards for changing a plan: of one selected op, of two, and of a recorded decision.

/** @import { App } from "./app.js" */
/** @import { AreaFacts, Step, WhyNot } from "./types.js" */

import { checkList, placeholder } from "./cards.js";
import { button, dropdown, h, labelled } from "./dom.js";

/**
 * Return the edits that can be made at one op.
 * @param {App} app
 * @param {string} op
 * @param {AreaFacts} area
 * @param {{isReduction: boolean}} options only a reduction can be stitched
 */
export function opActions(app, op, area, { isReduction }) {
  const modes = dropdown("Mode", ["composite", "basic"], area.mode, (mode) => app.act("edit", "set_mode", op, mode));
  const stitches = dropdown("Stitch", ["none", "common", "atomic"], area.stitch[op] ?? "none", (kind) =>
    app.act("edit", "set_stitch", op, kind === "none" ? null : kind),
  );
  return h(
    "div.gk-actions",
    {},
    button("Cut here", () => app.act("edit", "cut", op)),
    button("Move out", () => app.act("edit", "move", op)),
    labelled("mode", modes),
    isReduction && labelled("stitch", stitches),
    h("p.gk-hint", {}, "Shift-click another op to ask why the two are apart, and to merge them."),
  );
}

/**
 * @param {App} app
 * @param {string} first
 * @param {string} second
 */
export function whyNotCard(app, first, second) {
  /** @param {WhyNot} answer */
  function explanation(answer) {
    const parts = [h("p", {}, answer.reason)];
    if (answer.outlook) {
      parts.push(h("p.gk-outlook", {}, answer.outlook));
      if (answer.editable && app.isLive) parts.push(pairActions(app, first, second, answer));
    }
    return [...parts, ...checkList(answer.checks)];
  }
  const body = placeholder(app.client.get("why_not", first, second).then(explanation));
  return h("section.gk-card.gk-why", {}, h("h3", {}, `Why not ${first} with ${second}?`), body);
}

/**
 * @param {App} app
 * @param {string} first
 * @param {string} second
 * @param {WhyNot} answer
 */
function pairActions(app, first, second, { path, legal, larger }) {
  const secondIsProducer = path[0] === second;
  const producer = secondIsProducer ? second : first;
  const consumer = secondIsProducer ? first : second;
  const mergeAll = () => app.act("edit", "merge", ...larger);
  return h(
    "div.gk-actions",
    {},
    button("Merge", () => app.act("edit", "merge", first, second), { primary: legal }),
    larger.length > 0 && button(`Merge all ${larger.length} areas`, mergeAll, { primary: true }),
    button(`Move ${first} to ${second}`, () => app.act("edit", "move", first, second)),
    button(`Recompute ${producer} in ${consumer}`, () => app.act("edit", "recompute", producer, consumer)),
  );
}

/**
 * @param {App} app
 * @param {Step} step
 * @param {number} index
 */
export function decisionCard(app, { heading, checks, reversal, sentence }, index) {
  const card = h("section.gk-card", {}, h("h3", {}, heading));
  if (reversal && app.isLive) {
    const label = reversal === "force" ? "Force it, and replay the rest" : "Veto it, and replay the rest";
    const reverse = button(label, () => app.act("reverse", index, reversal));
    card.append(h("div.gk-actions", {}, reverse));
  }
  if (!checks) card.append(placeholder(app.client.get("checks", index).then(checkList)));
  else if (checks.length === 0) card.append(h("p.gk-hint", {}, sentence));
  else card.append(...checkList(checks));
  return card;
}
