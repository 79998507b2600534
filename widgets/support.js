// The support report: what each device can do with each kind of node.

import { h } from "./dom.js";

/** @param {Record<string, any>} cell */
function supportCell({ has_adapter, host_only, dynamic_shapes, sinkable, warning, reason }) {
  const abilities = [has_adapter && "adapter", dynamic_shapes && "dynamic shapes", sinkable && "sinks"].filter(Boolean);
  const verdict = host_only ? "host only" : abilities.join(", ") || "no adapter";
  const sign = h(`span.gk-sign.${warning ? "no" : "yes"}`, {}, warning ? "✗ " : "✓ ");
  return h("td", {}, sign, verdict, h("small", {}, reason));
}

/** @param {{adapter: string, nodes: string, devices: Record<string, any>[]}[]} rows */
export function supportTable(rows) {
  const devices = rows[0]?.devices.map((cell) => cell.device) ?? [];
  const head = h("tr", {}, ...["class", ...devices].map((name) => h("th", {}, name)));
  const body = rows.map(({ adapter, nodes, devices }) =>
    h("tr", {}, h("td", {}, adapter, h("small", {}, nodes)), ...devices.map(supportCell)),
  );
  return h("table.gk-support", {}, h("thead", {}, head), h("tbody", {}, ...body));
}
