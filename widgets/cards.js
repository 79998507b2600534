// What the inspector shows: a node, a decision's checks, or a pass's log.

/** @import { Child } from "./dom.js" */
/** @import { Check, NodeInfo, Source } from "./types.js" */

import { fill, h, iconButton } from "./dom.js";

const SIGNS = { yes: "✓", no: "✗", note: "!", end: "•" };

/** @param {keyof typeof SIGNS} mark */
export function sign(mark) {
  return h(`span.gk-sign.${mark}`, {}, SIGNS[mark]);
}

/** @param {string[][]} facts each a name and a value */
export function factList(facts) {
  const cells = facts.flat().map((text) => h("span", {}, text));
  return h("div.gk-facts", {}, ...cells);
}

/** @param {Source | undefined} source */
export function sourceLine(source) {
  if (!source) return null;
  return h("div.gk-source", {}, h("span", {}, source.place), h("code", {}, source.text));
}

/**
 * @param {NodeInfo} node
 * @param {() => void} onClose
 */
export function nodeCard(node, onClose) {
  const heading = h("h3", {}, h("span", {}, node.title), iconButton("×", "Clear the selection", onClose));
  return h("section.gk-card.gk-node-card", {}, heading, factList(node.facts), sourceLine(node.source));
}

/**
 * Return a row for each check, and a heading wherever a new group begins.
 * @param {Check[]} checks
 */
export function checkList(checks) {
  const elements = [];
  let previousGroup = null;
  for (const [group, condition, passed, values] of checks) {
    if (group !== previousGroup) elements.push(h("h4", {}, group));
    previousGroup = group;
    const description = h("div", {}, condition, h("small", {}, values));
    elements.push(h(`div.gk-check.${passed ? "passed" : "failed"}`, {}, sign(passed ? "yes" : "no"), description));
  }
  return elements;
}

/**
 * Return an empty element, which is filled with `children` or their error when Python has answered.
 * @param {Promise<Child[]>} children
 */
export function placeholder(children) {
  const element = h("div");
  children.then(
    (resolved) => fill(element, ...resolved),
    (error) => fill(element, h("p.gk-hint", {}, error.message)),
  );
  return element;
}

/** @param {string[]} sentences */
export function logCard(sentences) {
  const items = sentences.map((sentence) => h("li", {}, sentence));
  return h("section.gk-card", {}, h("ol.gk-log", {}, ...items));
}
