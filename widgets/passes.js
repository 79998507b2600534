// The Passes tab: before and after, side by side or as a text diff.

import { Canvas } from "./canvas.js";
import { logCard } from "./cards.js";
import { button, checkbox, fill, h, reveal, segments } from "./dom.js";
import { Panel } from "./panel.js";

const MARK_SIGNS = { added: "+", removed: "−", changed: "~" };
/** @type {Record<string, string>} */
const LINE_KINDS = { "+": "added", "-": "removed", "@": "gap" };

export class PassesPanel extends Panel {
  #hidesUnchanged = false;
  #showsLog = false;
  /** @type {string[]} */
  #changes = [];
  #against = h("select", { ariaLabel: "Compare with", onchange: () => this.app.refresh() });
  #diff = h("div.gk-code.gk-diff");
  #counts = h("span.gk-counts");
  #onward = h("span");
  /** @type {import("./types.js").Step[]} */
  #listed = [];

  /** @param {import("./app.js").App} app */
  constructor(app) {
    super(app);
    const [before, after] = [new Canvas(app), new Canvas(app)];
    [before.twin, after.twin, this.canvases] = [after, before, [before, after]];
    fill(
      this.tools,
      this.#onward,
      app.isLive && h("label.gk-switch", {}, "against", this.#against),
      button("Next change", () => this.#nextChange()),
      segments({ "": "Graph", text: "Text" }, (mode) => this.setMode(mode)),
    );
    const legend = h(
      "div.gk-legend",
      {},
      this.#counts,
      checkbox("hide unchanged passes", (on) => {
        this.#hidesUnchanged = on;
        app.refresh(app.around);
        app.attempt(() => this.#survey());
      }),
      checkbox("list the decisions", (on) => {
        this.#showsLog = on;
        app.inspect();
      }),
    );
    fill(this.element, h("div.gk-panes", {}, before.element, after.element), this.#diff, legend);
  }

  look() {
    return { ...super.look(), ...(this.#against.value ? { against: Number(this.#against.value) } : {}) };
  }

  /** @param {import("./types.js").Listing} listing */
  steps({ steps }) {
    if (steps !== this.#listed) {
      const passes = steps.map((step, index) => h("option", { value: index }, `after ${index + 1}. ${step.label}`));
      fill(
        this.#against,
        h("option", { value: "" }, "the pass before"),
        h("option", { value: -1 }, "the start"),
        ...passes,
      );
    }
    this.#listed = steps;
    return steps;
  }

  /** @param {import("./types.js").Step} step */
  hides(step) {
    return this.#hidesUnchanged && Boolean(step.dim);
  }

  /** @param {import("./types.js").View} view @param {import("./types.js").Step[]} steps @param {number} step */
  show(view, steps, step) {
    super.show(view, steps, step);
    /** @type {string[]} */
    const lines = view.diff ?? [];
    fill(this.#diff, ...lines.map((line) => h(`div.gk-line.${LINE_KINDS[line[0]] ?? ""}`, {}, line)));
    this.#changes = (view.changes ?? []).filter(
      (/** @type {string} */ name) => this.app.isLive || this.canvases.some((canvas) => canvas.nodes.has(name)),
    );
    const marks = Object.entries(MARK_SIGNS).map(([mark, sign]) =>
      h("span", {}, h(`b.${mark}`, {}, sign), `${view.counts?.[mark] ?? 0} ${mark}`),
    );
    fill(this.#counts, ...(view.counts ? marks : []));
    const { file, mark } = steps[step];
    const canGoOn = this.app.isLive && file !== undefined && !mark;
    fill(this.#onward, canGoOn && button("Go on from here", () => this.app.act("graph", file)));
  }

  /** @param {import("./types.js").Step} step */
  cards(step) {
    return this.#showsLog ? [logCard(step.log?.length ? step.log : ["This pass recorded no decision."])] : [];
  }

  keys() {
    return { n: () => this.#nextChange() };
  }

  /** Read the files of a large dump folder one by one, for as long as unchanged passes are to be hidden. */
  async #survey() {
    const steps = this.#listed;
    for (const [index, step] of steps.entries()) {
      if (!this.app.isLive || !this.#hidesUnchanged || steps !== this.#listed) return;
      if (step.dim !== undefined) continue;
      Object.assign(step, await this.app.client.get("survey", index));
      if (this.app.panel === this) await this.app.refresh(this.app.around);
    }
  }

  #nextChange() {
    if (this.mode) {
      const starts = [...this.#diff.querySelectorAll(":is(.added, .removed):not(:is(.added, .removed) + *)")];
      const next = starts[(starts.findIndex((line) => line.classList.contains("selected")) + 1) % starts.length];
      for (const line of starts) line.classList.toggle("selected", line === next);
      if (next) reveal(this.#diff, next);
    } else if (this.#changes.length) {
      const at = this.#changes.indexOf(this.app.selection[0]);
      this.app.goTo(this.#changes[(at + 1) % this.#changes.length]);
    }
  }
}
