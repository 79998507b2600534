// What the inspector shows: a node, a decision's checks, or a pass's log.

import { h, iconButton } from "./dom.js";
import { SIGNS } from "./stepper.js";

/** @param {string[][]} facts */
export function factList(facts) {
  return h("div.gk-facts", {}, ...facts.flat().map((text) => h("span", {}, text)));
}

/** @param {import("./canvas.js").NodeInfo} node @param {() => void} close */
export function nodeCard(node, close) {
  return h(
    "section.gk-card.gk-node-card",
    {},
    h("h3", {}, h("span", {}, node.title), iconButton("×", "Clear the selection", close)),
    factList(node.facts),
    node.source && h("div.gk-source", {}, h("span", {}, node.source.place), h("code", {}, node.source.text)),
  );
}

/** @param {import("./stepper.js").Step} step */
export function checksCard({ checks, heading }) {
  if (!checks?.length) return null;
  const rows = checks.flatMap(([group, condition, passed, value], index) => [
    group !== checks[index - 1]?.[0] && h("h4", {}, group),
    h(
      `div.gk-check.${passed ? "passed" : "failed"}`,
      {},
      h(`span.gk-sign.${passed ? "yes" : "no"}`, {}, passed ? SIGNS.yes : SIGNS.no),
      h("div", {}, condition, h("small", {}, value)),
    ),
  ]);
  return h("section.gk-card", {}, h("h3", {}, heading), ...rows);
}

/** @param {string[]} sentences */
export function logCard(sentences) {
  return h("section.gk-card", {}, h("ol.gk-log", {}, ...sentences.map((sentence) => h("li", {}, sentence))));
}
