// What the inspector shows: a node, a decision's checks, or a pass's log.

import { fill, h, iconButton } from "./dom.js";
import { SIGNS } from "./stepper.js";

/** @param {string[][]} facts */
export function factList(facts) {
  return h("div.gk-facts", {}, ...facts.flat().map((text) => h("span", {}, text)));
}

/** @param {import("./types.js").Source | undefined} source */
export function sourceLine(source) {
  return source && h("div.gk-source", {}, h("span", {}, source.place), h("code", {}, source.text));
}

/** @param {import("./types.js").NodeInfo} node @param {() => void} close */
export function nodeCard(node, close) {
  const heading = h("h3", {}, h("span", {}, node.title), iconButton("×", "Clear the selection", close));
  return h("section.gk-card.gk-node-card", {}, heading, factList(node.facts), sourceLine(node.source));
}

/** @param {import("./types.js").Check[]} checks */
export function checkList(checks) {
  return checks.flatMap(([group, condition, passed, value], index) => [
    group !== checks[index - 1]?.[0] && h("h4", {}, group),
    h(
      `div.gk-check.${passed ? "passed" : "failed"}`,
      {},
      h(`span.gk-sign.${passed ? "yes" : "no"}`, {}, passed ? SIGNS.yes : SIGNS.no),
      h("div", {}, condition, h("small", {}, value)),
    ),
  ]);
}

/** An element that is filled when Python has answered. @param {Promise<import("./dom.js").Child[]>} children */
export function later(children) {
  const element = h("div");
  children.then(
    (found) => fill(element, ...found),
    (error) => fill(element, h("p.gk-hint", {}, error.message)),
  );
  return element;
}

/** @param {string[]} sentences */
export function logCard(sentences) {
  return h("section.gk-card", {}, h("ol.gk-log", {}, ...sentences.map((sentence) => h("li", {}, sentence))));
}
