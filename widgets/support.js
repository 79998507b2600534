// The support report: what each device can do with each kind of node.

/** @import { Row } from "./types.js" */

import { h } from "./dom.js";

/** @param {{adapter: string, nodes: string, devices: Row[]}[]} rows */
export function supportTable(rows) {
  const devices = rows[0]?.devices.map((cell) => cell.device) ?? [];
  const headings = ["class", ...devices].map((name) => h("th", {}, name));
  const body = rows.map((row) => {
    const nodeClass = h("td", {}, row.adapter, h("small", {}, row.nodes));
    return h("tr", {}, nodeClass, ...row.devices.map(supportCell));
  });
  return h("table.gk-support", {}, h("thead", {}, h("tr", {}, ...headings)), h("tbody", {}, ...body));
}

/** @param {Row} support */
function supportCell(support) {
  const sign = support.warning ? h("span.gk-sign.no", {}, "✗ ") : h("span.gk-sign.yes", {}, "✓ ");
  return h("td", {}, sign, describeAbilities(support), h("small", {}, support.reason));
}

/** @param {Row} support */
function describeAbilities(support) {
  if (support.host_only) return "host only";
  const abilities = [];
  if (support.has_adapter) abilities.push("adapter");
  if (support.dynamic_shapes) abilities.push("dynamic shapes");
  if (support.sinkable) abilities.push("sinks");
  return abilities.length > 0 ? abilities.join(", ") : "no adapter";
}
