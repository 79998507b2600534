// The Timing tab: whole plans as a chart, their kernels as tables, and their times painted on the graph.

/** @import { App } from "./app.js" */
/** @import { Area, Row, Timings } from "./types.js" */

import { areasByOp, paintAreas } from "./areas.js";
import { Canvas } from "./canvas.js";
import { kernelTables, planChart } from "./charts.js";
import { button, dropdown, fill, h, labelled, segmentedControl } from "./dom.js";
import { Panel } from "./panel.js";
import { roofline } from "./roofline.js";
import { supportTable } from "./support.js";
import { duration } from "./units.js";

const MODES = { "": "Chart", graph: "On the graph", support: "Support report" };

/** This tab has no steps, so the app calls only `update`. */
export class TimingPanel extends Panel {
  #status = h("span.gk-status", { ariaLive: "polite" });
  #results = h("div.gk-results");
  #start;
  #cancel;
  #drawnKey = "";

  /** @param {App} app */
  constructor(app) {
    super(app);
    this.canvases = [new Canvas(app)];
    const { devices } = app.overview;
    const device = dropdown("Device", devices, devices[0]);
    const cache = dropdown("Cache", ["cold", "warm"], "cold");
    this.#start = button("Check and time", () => app.act("time", device.value, cache.value), { primary: true });
    this.#cancel = button("Cancel", () => app.act("cancel"));
    const settings = [labelled("device", device), labelled("cache", cache)];
    const controls = h("div.gk-controls", {}, this.#start, ...settings, this.#status, this.#cancel);
    this.tools.append(segmentedControl(MODES, (mode) => this.setMode(mode)));
    fill(this.element, app.isLive && controls, this.#results, this.canvases[0].element);
  }

  async update() {
    const { app, mode } = this;
    /** @type {Timings} */
    const timings = app.model.get("_timings");
    const { progress, error, plans = [], kernels = [], painted = [] } = timings;
    const isRunning = Boolean(progress);
    this.#start.disabled = isRunning;
    this.#cancel.hidden = !isRunning;
    this.#status.textContent = progress || error || "";
    this.#status.classList.toggle("gk-problem", Boolean(error));
    this.#results.hidden = mode === "graph";
    this.canvases[0].element.hidden = mode !== "graph";

    // Progress comes often, and must not scroll the results back or take the pointer off them.
    const key = JSON.stringify([mode, app.overview.revision, app.around, plans[0], kernels.length, isRunning]);
    if (key === this.#drawnKey) return;
    this.#drawnKey = key;

    if (mode === "graph") {
      await this.#paintTimes(painted);
    } else if (mode === "support") {
      const report = await app.client.get("support");
      fill(this.#results, supportTable(report.rows));
    } else {
      this.#showCharts(timings);
    }
  }

  /** @param {Timings} timings */
  #showCharts({ progress, plans = [], untimed = [], kernels = [] }) {
    if (plans.length > 0 || kernels.length > 0) {
      const overall = h("div.gk-overall", {}, plans.length > 0 && planChart(plans), roofline(kernels));
      const notes = untimed.map((note) => h("p.gk-problem", {}, note));
      fill(this.#results, ...notes, overall, ...kernelTables(kernels, (ops) => this.app.select(ops)));
    } else if (progress) {
      fill(this.#results);
    } else if (this.app.isLive) {
      const hint = "Check this plan's results, and time it against the planner's and the unfused one.";
      fill(this.#results, h("p.gk-empty", {}, hint));
    } else {
      fill(this.#results, h("p.gk-empty", {}, "No times were measured."));
    }
  }

  /**
   * Label each area with its time, and colour it by how near that is to the longest.
   * @param {Row[]} kernels
   */
  async #paintTimes(kernels) {
    const [canvas] = this.canvases;
    const { around, client, overview } = this.app;
    const view = await client.get("view", "split", 0, around ? { around } : {});
    canvas.show(view.pictures[0]);

    const areaOf = areasByOp(overview.plan.areas.map((ops) => ({ ops, copies: [] })));
    /** @type {Map<Area, number>} */
    const times = new Map();
    let longest = 0;
    for (const kernel of kernels) {
      const lastPlannedOp = kernel.ops.findLast((/** @type {string} */ op) => areaOf.has(op));
      const area = areaOf.get(lastPlannedOp);
      if (!area || !kernel.time_us) continue;
      const time = (times.get(area) ?? 0) + kernel.time_us;
      times.set(area, time);
      longest = Math.max(longest, time);
    }
    paintAreas(canvas, areaOf, (area) => {
      const time = times.get(area);
      if (time === undefined) return { colour: "var(--gk-faint)", label: "" };
      const colour = `color-mix(in srgb, var(--gk-removed) ${(100 * time) / longest}%, var(--gk-faint))`;
      return { colour, label: duration(time) };
    });
    canvas.title.textContent = times.size > 0 ? "Each area's kernel, timed alone" : "Not timed yet";
  }
}
