// The Inlining tab: a call site in its caller, beside the callee; or the call graph.

import { Canvas } from "./canvas.js";
import { checkList } from "./cards.js";
import { fill, h, picker, segments } from "./dom.js";
import { Panel } from "./panel.js";

export class InliningPanel extends Panel {
  /** @param {import("./app.js").App} app */
  constructor(app) {
    super(app);
    this.canvases = [new Canvas(app)];
    const legend = h(
      "div.gk-legend",
      {},
      h("span", {}, h("i.subject"), "the call site"),
      h("span", {}, h("b.added", {}, "+"), "brought in by the step before"),
    );
    fill(
      this.tools,
      segments({ "": "Call site", calls: "Call graph" }, (mode) => this.setMode(mode)),
    );
    fill(this.element, this.canvases[0].element, legend);
  }

  /** @param {import("./types.js").Step[]} steps @param {number} step */
  load(steps, step) {
    const view = this.app.view(step);
    if (step + 1 < steps.length) this.app.view(step + 1).catch(() => {}); // ready for the next click
    return view;
  }

  /** @param {import("./types.js").View} view @param {import("./types.js").Step[]} steps @param {number} step */
  show(view, steps, step) {
    super.show(view, steps, step);
    this.canvases[0].mark("subject", this.mode ? view.pictures[0].focus : (steps[step].subjects?.slice(0, 1) ?? []));
  }

  /** @param {import("./types.js").Step} step */
  cards({ subjects, override, checks, heading }) {
    /** @param {string} choice */
    const choose = (choice) => this.app.act("override", subjects?.[0], choice);
    const choices =
      this.app.isLive && override && picker("This call site", ["by the rules", "force", "forbid"], override, choose);
    return [
      choices ? h("label.gk-card.gk-override", {}, "This call site", choices) : null,
      checks?.length ? h("section.gk-card", {}, h("h3", {}, heading), ...checkList(checks)) : null,
    ];
  }
}
