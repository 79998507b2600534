// The Passes tab: before and after, side by side.

import { Canvas } from "./canvas.js";
import { logCard } from "./cards.js";
import { h } from "./dom.js";

export class PassesPanel {
  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.canvases = [new Canvas(app, "Before"), new Canvas(app, "After")];
    [this.canvases[0].twin, this.canvases[1].twin] = [this.canvases[1], this.canvases[0]];
    this.showsLog = h("input", { type: "checkbox", onchange: () => app.inspect() });
    const marks = { added: "+", removed: "−", changed: "~" };
    const legend = h(
      "div.gk-legend",
      {},
      ...Object.entries(marks).map(([mark, sign]) => h("span", {}, h(`b.${mark}`, {}, sign), mark)),
      h("label", {}, this.showsLog, "list the decisions"),
    );
    const panes = h("div.gk-panes", {}, ...this.canvases.map((canvas) => canvas.element));
    this.element = h("div.gk-panel", {}, panes, legend);
  }

  /** @param {any} listing @param {number} step */
  load(listing, step) {
    return this.app.view(step);
  }

  /** @param {any} view */
  show(view) {
    this.canvases[0].show(view.before);
    this.canvases[1].show(view.after);
  }

  /** @param {import("./stepper.js").Step} step */
  cards(step) {
    return this.showsLog.checked ? [logCard(step.log?.length ? step.log : ["This pass decided nothing."])] : [];
  }
}
