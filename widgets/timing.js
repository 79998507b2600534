// The Timing tab: whole plans as a chart, and their kernels as tables.

import { fill, h, picker } from "./dom.js";
import { supportTable } from "./support.js";

/** @typedef {Record<string, any>} Row a row of `compare` or of `Compilation.time` */

/** @param {number} value @param {string[]} units each a thousand of the one before */
function scaled(value, units) {
  const power = Math.min(Math.max(Math.floor(Math.log10(value * 1.0005) / 3), 0), units.length - 1);
  return `${Number((value / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

/** @param {number} us */
const duration = (us) => scaled(us, ["µs", "ms", "s"]);
/** @param {number} count */
const byteSize = (count) => scaled(count, ["B", "kB", "MB", "GB"]);

/** A bar, with a whisker as wide as the middle half of the repeats. @param {Row} row @param {number} longest */
function timeBar(row, longest) {
  /** @param {number} us */
  const share = (us) => `${(100 * us) / longest}%`;
  return h(
    "div.gk-track",
    {},
    h("div.gk-fill", { style: `width:${share(row.time_us)}` }),
    h("div.gk-whisker", { style: `left:${share(row.time_us - row.spread_us / 2)};width:${share(row.spread_us)}` }),
  );
}

/** @param {Row[]} rows */
const longestOf = (rows) => rows.reduce((most, row) => Math.max(most, row.time_us + row.spread_us / 2), 0);

/** @param {Row[]} plans the baseline first */
function verdict(plans) {
  const [baseline, plan] = plans;
  if (!plan) return `The ${baseline.plan} plan takes ${duration(baseline.time_us)}`;
  if (Math.abs(plan.time_us - baseline.time_us) <= (plan.spread_us + baseline.spread_us) / 2) {
    return `The ${plan.plan} plan is within noise of ${baseline.plan}`;
  }
  const [factor, word] = plan.speedup >= 1 ? [plan.speedup, "faster"] : [1 / plan.speedup, "slower"];
  return `The ${plan.plan} plan is ${factor.toFixed(2)}× ${word} than ${baseline.plan}`;
}

/** @param {Row[]} plans */
function planChart(plans) {
  const rows = plans.map((row) =>
    h(
      `div.gk-plan.${row.plan === "unfused" ? "baseline" : ""}`,
      {},
      h("div", {}, h("b", {}, row.plan), h("small", {}, `${row.launches} launches · ${byteSize(row.bytes)}`)),
      timeBar(row, longestOf(plans)),
      h("div", {}, h("b", {}, duration(row.time_us)), h("small", {}, `± ${duration(row.spread_us / 2)}`)),
    ),
  );
  const method = `Measured on ${plans[0].device}, ${plans[0].cache} cache: the median of ${plans[0].repeats} whole runs.`;
  return h("section.gk-chart", {}, h("h2", {}, verdict(plans)), h("p", {}, method), ...rows);
}

/** @param {{plan: string, rows: Row[]}} table @param {number} longest */
function kernelTable({ plan, rows }, longest) {
  const head = h("tr", {}, ...["kernel", "schedule", "bytes", "GB/s", "time", ""].map((name) => h("th", {}, name)));
  const body = rows.map((row) => {
    const measured = row.problem
      ? [h("td.gk-problem", { colSpan: 3 }, row.problem)]
      : [row.gb_per_s.toFixed(1), duration(row.time_us), timeBar(row, longest)].map((cell) => h("td", {}, cell));
    const known = [row.name, row.schedule, byteSize(row.bytes)].map((cell) => h("td", {}, cell));
    return h("tr", { title: row.ops.join(", ") }, ...known, ...measured);
  });
  const caption = h("caption", {}, `Kernels of the ${plan} plan, each timed alone on ${rows[0]?.device ?? "nothing"}`);
  return h(`table.gk-table.${plan === "unfused" ? "baseline" : ""}`, {}, caption, h("thead", {}, head), h("tbody", {}, ...body));
}

export class TimingPanel {
  /** @type {import("./canvas.js").Canvas[]} */
  canvases = [];
  #status = h("span.gk-status", { ariaLive: "polite" });
  #results = h("div.gk-results");

  /** @param {import("./app.js").App} app @param {string[]} devices */
  constructor(app, devices) {
    const device = picker("Device", devices, devices[0], () => {});
    const cache = picker("Cache", ["cold", "warm"], "cold", () => {});
    this.button = h("button.gk-primary", {}, "Run timing");
    this.button.onclick = async () => {
      this.update({ progress: "Compiling…" });
      await app.attempt(() => app.client.ask("time", device.value, cache.value));
      this.update(app.model.get("_timings"));
    };
    const settings = [h("label", {}, "device", device), h("label", {}, "cache", cache)];
    const support = h("button.gk-secondary", {}, "Support report");
    support.onclick = () =>
      app.attempt(async () => {
        if (this.#results.querySelector(".gk-support")) this.update(app.model.get("_timings"));
        else fill(this.#results, supportTable((await app.client.get("support")).rows));
      });
    const controls = h("div.gk-controls", {}, this.button, ...settings, this.#status, support);
    this.element = h("div.gk-panel", {}, controls, this.#results);
  }

  /** @param {{progress?: string, plans?: Row[], kernels?: {plan: string, rows: Row[]}[]}} timings */
  update({ progress, plans = [], kernels }) {
    this.button.disabled = Boolean(progress);
    fill(this.#status, progress);
    if (!kernels) {
      const hint = "Run the timing to measure this plan against one kernel per op.";
      fill(this.#results, !progress && h("p.gk-empty", {}, hint));
      return;
    }
    const longest = longestOf(kernels.flatMap((table) => table.rows));
    fill(this.#results, plans.length > 0 && planChart(plans), ...kernels.map((table) => kernelTable(table, longest)));
  }
}
