// The Timing tab: whole plans as a chart, their kernels as tables, and their times painted on the graph.

import { byOp, paintAreas } from "./areas.js";
import { Canvas } from "./canvas.js";
import { duration, kernelTables, planChart, roofline } from "./charts.js";
import { button, fill, h, picker, segments } from "./dom.js";
import { Panel } from "./panel.js";
import { supportTable } from "./support.js";

export class TimingPanel extends Panel {
  #status = h("span.gk-status", { ariaLive: "polite" });
  #results = h("div.gk-results");
  #start = button("Check and time", () => this.app.act("time", this.device.value, this.cache.value), "gk-primary");
  #cancel = button("Cancel", () => this.app.act("cancel"));
  #drawn = "";

  /** @param {import("./app.js").App} app */
  constructor(app) {
    super(app);
    const { devices } = app.overview;
    this.canvases = [new Canvas(app)];
    this.device = picker("Device", devices, devices[0], () => {});
    this.cache = picker("Cache", ["cold", "warm"], "cold", () => {});
    const settings = [h("label.gk-switch", {}, "device", this.device), h("label.gk-switch", {}, "cache", this.cache)];
    const controls = h("div.gk-controls", {}, this.#start, ...settings, this.#status, this.#cancel);
    fill(
      this.tools,
      segments({ "": "Chart", graph: "On the graph", support: "Support report" }, (mode) => this.setMode(mode)),
    );
    fill(this.element, app.isLive && controls, this.#results, this.canvases[0].element);
  }

  async update() {
    /** @type {import("./types.js").Timings} */
    const { progress, error, plans = [], untimed = [], kernels = [], painted = [] } = this.app.model.get("_timings");
    [this.#start.disabled, this.#cancel.hidden] = [Boolean(progress), !progress];
    fill(this.#status, progress || error);
    this.#status.classList.toggle("gk-problem", Boolean(error));
    [this.#results.hidden, this.canvases[0].element.hidden] = [this.mode === "graph", this.mode !== "graph"];
    // Progress comes often, and must not scroll the results back or take the pointer off them.
    const drawn = JSON.stringify([
      this.mode,
      this.app.overview.revision,
      this.app.around,
      plans[0],
      kernels.length,
      !progress,
    ]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    if (this.mode === "graph") await this.#paint(painted);
    else if (this.mode === "support") fill(this.#results, supportTable((await this.app.client.get("support")).rows));
    else if (plans.length || kernels.length) {
      const top = h("div.gk-overall", {}, plans.length > 0 && planChart(plans), roofline(kernels));
      const notes = untimed.map((note) => h("p.gk-problem", {}, note));
      fill(this.#results, ...notes, top, ...kernelTables(kernels, (ops) => this.app.select(ops)));
    } else {
      const hint = this.app.isLive
        ? "Check this plan's results, and time it against the planner's and the unfused one."
        : "No times were measured.";
      fill(this.#results, !progress && h("p.gk-empty", {}, hint));
    }
  }

  /** @param {import("./types.js").Row[]} kernels */
  async #paint(kernels) {
    const [canvas] = this.canvases;
    const { around, client, overview } = this.app;
    canvas.show((await client.get("view", "split", 0, around ? { around } : {})).pictures[0]);
    const areas = overview.plan.areas.map((ops) => ({ ops, copies: [], time: 0 }));
    const groups = byOp(areas);
    for (const { ops, time_us } of kernels) {
      const area = /** @type {any} */ (groups.get(ops.findLast((/** @type {string} */ op) => groups.has(op))));
      if (area) area.time += time_us ?? 0;
    }
    const most = areas.reduce((longest, area) => Math.max(longest, area.time), 0);
    paintAreas(canvas, groups, (/** @type {any} */ { time }) => ({
      colour: `color-mix(in srgb, var(--gk-removed) ${time && (100 * time) / most}%, var(--gk-faint))`,
      label: time ? duration(time) : "",
    }));
    fill(canvas.title, most ? "Each area's kernel, timed alone" : "Not timed yet");
  }
}
