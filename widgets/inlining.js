// The Inlining tab: a call site in its caller, beside the callee; or the call graph.

/** @import { App } from "./app.js" */
/** @import { Step, View } from "./types.js" */

import { Canvas } from "./canvas.js";
import { checkList } from "./cards.js";
import { dropdown, fill, h, segmentedControl } from "./dom.js";
import { Panel } from "./panel.js";

const OVERRIDES = ["by the rules", "force", "forbid"];

export class InliningPanel extends Panel {
  /** @param {App} app */
  constructor(app) {
    super(app);
    this.canvases = [new Canvas(app)];
    const legend = h(
      "div.gk-legend",
      {},
      h("span", {}, h("i.subject"), "the call site"),
      h("span", {}, h("b.added", {}, "+"), "brought in by the step before"),
    );
    const modes = segmentedControl({ "": "Call site", calls: "Call graph" }, (mode) => this.setMode(mode));
    fill(this.tools, modes);
    fill(this.element, this.canvases[0].element, legend);
  }

  /**
   * @param {Step[]} steps
   * @param {number} step
   */
  load(steps, step) {
    const view = this.app.view(step);
    // Prefetch the next step. If that fails, the error shows when the user gets there.
    if (step + 1 < steps.length) this.app.view(step + 1).catch(() => {});
    return view;
  }

  /**
   * @param {View} view
   * @param {Step[]} steps
   * @param {number} step
   */
  show(view, steps, step) {
    super.show(view, steps, step);
    const callSite = steps[step].subjects?.slice(0, 1) ?? [];
    this.canvases[0].mark("subject", this.mode === "calls" ? view.pictures[0].focus : callSite);
  }

  /** @param {Step} step */
  cards({ subjects = [], override, checks, heading }) {
    const cards = [];
    if (override && this.app.isLive) {
      const [callSite] = subjects;
      const choices = dropdown("This call site", OVERRIDES, override, (choice) =>
        this.app.act("override", callSite, choice),
      );
      cards.push(h("label.gk-card.gk-override", {}, "This call site", choices));
    }
    if (checks?.length) cards.push(h("section.gk-card", {}, h("h3", {}, heading), ...checkList(checks)));
    return cards;
  }
}
