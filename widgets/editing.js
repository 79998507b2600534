// The inspector's cards for changing a plan: of one selected op, of two, and of a recorded decision.

import { checkList, later } from "./cards.js";
import { button, h, picker } from "./dom.js";

/** @param {import("./app.js").App} app @param {string} op @param {import("./types.js").AreaFacts} area @param {boolean} isReduction */
export function opCard(app, op, area, isReduction) {
  /** @param {string} kind */
  const stitch = (kind) => app.act("edit", "set_stitch", op, kind === "none" ? null : kind);
  const modes = picker("Mode", ["composite", "basic"], area.mode, (mode) => app.act("edit", "set_mode", op, mode));
  return h(
    "div.gk-actions",
    {},
    button("Cut here", () => app.act("edit", "cut", op)),
    button("Move out", () => app.act("edit", "move", op)),
    h("label.gk-switch", {}, "mode", modes),
    isReduction &&
      h(
        "label.gk-switch",
        {},
        "stitch",
        picker("Stitch", ["none", "common", "atomic"], area.stitch[op] ?? "none", stitch),
      ),
    h("p.gk-hint", {}, "Shift-click another op to ask why the two are apart, and to merge them."),
  );
}

/** @param {import("./app.js").App} app @param {string} a @param {string} b */
export function whyNotCard(app, a, b) {
  /** @param {any} answer */
  function told({ reason, outlook, checks, path, legal, larger, editable }) {
    const [producer, consumer] = path[0] === b ? [b, a] : [a, b];
    const actions = h(
      "div.gk-actions",
      {},
      button("Merge", () => app.act("edit", "merge", a, b), legal ? "gk-primary" : "gk-button"),
      larger.length > 0 &&
        button(`Merge all ${larger.length} areas`, () => app.act("edit", "merge", ...larger), "gk-primary"),
      button(`Move ${a} to ${b}`, () => app.act("edit", "move", a, b)),
      button(`Recompute ${producer} in ${consumer}`, () => app.act("edit", "recompute", producer, consumer)),
    );
    return [
      h("p", {}, reason),
      outlook && h("p.gk-outlook", {}, outlook),
      outlook && editable && app.isLive && actions,
      ...checkList(checks),
    ];
  }
  return h(
    "section.gk-card.gk-why",
    {},
    h("h3", {}, `Why not ${a} with ${b}?`),
    later(app.client.get("why_not", a, b).then(told)),
  );
}

/** @param {import("./app.js").App} app @param {import("./types.js").Step} step @param {number} index */
export function decisionCard(app, { heading, checks, reversal, sentence }, index) {
  const label = reversal === "force" ? "Force it, and replay the rest" : "Veto it, and replay the rest";
  const reverse =
    app.isLive &&
    Boolean(reversal) &&
    h(
      "div.gk-actions",
      {},
      button(label, () => app.act("reverse", index, reversal)),
    );
  const body = checks ? checkList(checks) : [later(app.client.get("checks", index).then(checkList))];
  return h(
    "section.gk-card",
    {},
    h("h3", {}, heading),
    reverse,
    checks?.length === 0 && h("p.gk-hint", {}, sentence),
    ...body,
  );
}
