// The Inlining tab: a call site in its caller, beside the callee.

import { Canvas } from "./canvas.js";
import { checksCard } from "./cards.js";
import { h, picker } from "./dom.js";

export class InliningPanel {
  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.canvases = [new Canvas(app)];
    const legend = h(
      "div.gk-legend",
      {},
      h("span", {}, h("i.subject"), "the call site"),
      h("span", {}, h("b.added", {}, "+"), "brought in by the step before"),
    );
    this.element = h("div.gk-panel", {}, this.canvases[0].element, legend);
  }

  /** @param {any} listing @param {number} step */
  load(listing, step) {
    const view = this.app.view(step);
    if (step + 1 < listing.steps.length) this.app.view(step + 1).catch(() => {}); // ready for the next click
    return view;
  }

  /** @param {import("./canvas.js").Picture} picture @param {any} listing @param {number} step */
  show(picture, listing, step) {
    this.canvases[0].show(picture);
    this.canvases[0].mark("subject", listing.steps[step].subjects?.slice(0, 1) ?? []);
  }

  /** @param {import("./stepper.js").Step} step */
  cards(step) {
    const site = step.subjects?.[0];
    /** @param {string} choice */
    const choose = (choice) => this.app.attempt(() => this.app.client.ask("override", site, choice));
    const menu = step.override && picker("This call site", ["by the rules", "force", "forbid"], step.override, choose);
    return [menu && h("label.gk-card.gk-override", {}, "This call site", menu), checksCard(step)];
  }
}
