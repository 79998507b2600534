// The Split tab: areas form step by step. The nodes hold still, and only their regions are painted again.

import { replayAreas } from "./areas.js";
import { Canvas } from "./canvas.js";
import { checksCard, factList } from "./cards.js";
import { h } from "./dom.js";

/** @typedef {{ops: string[], title: string, facts: string[][]}} Area */

const AREA_COLOURS = 7;

/** @param {number} index */
const areaColour = (index) => `var(--gk-area-${index % AREA_COLOURS})`;

export class SplitPanel {
  /** @type {Area[]} */
  #areas = [];
  #isResult = false;

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.canvases = [new Canvas(app)];
    const legend = h(
      "div.gk-legend",
      {},
      h("span", {}, h("i.area"), "an area: one kernel"),
      h("span", {}, h("em", {}, "4 MB"), "a cut edge goes through memory"),
    );
    this.element = h("div.gk-panel", {}, this.canvases[0].element, legend);
  }

  /** One picture serves every step, unless it is partial and lacks the step's ops. @param {any} listing @param {number} step */
  async load(listing, step) {
    const { picture, nodes } = this.canvases[0];
    const subject = listing.steps[step].subjects?.[0];
    if (picture && this.#areas === listing.areas && !this.app.around && (!subject || nodes.has(subject))) return picture;
    /** @type {import("./canvas.js").Picture} */
    const whole = await this.app.view(0);
    const lacks = subject && !this.app.around && !whole.nodes.some((node) => node.name === subject);
    return lacks ? this.app.view(0, subject) : whole;
  }

  /** @param {import("./canvas.js").Picture} picture @param {any} listing @param {number} step */
  show(picture, listing, step) {
    const [canvas] = this.canvases;
    const { subjects = [], mark } = listing.steps[step];
    this.#areas = listing.areas;
    this.#isResult = step === listing.steps.length - 1;
    canvas.show(picture);
    canvas.mark("subject", subjects);
    canvas.follow(subjects[0]);

    const home = new Map(this.#areas.flatMap((area, index) => area.ops.map((op) => [op, index])));
    const groups = replayAreas([...home.keys()], listing.steps.slice(0, step + 1));
    // An area takes the colour that it will end with, once it has begun to form.
    const settled = listing.steps.slice(step + 1).every((/** @type {any} */ later) => !later.changes?.length);
    /** @param {SVGElement} element @param {string | undefined} op */
    const paint = (element, op) => {
      const group = groups.get(op ?? "");
      element.classList.toggle("shown", Boolean(group));
      const formed = group && (settled || group.ops.length > 1);
      element.style.setProperty("--area", formed ? areaColour(home.get(group.ops[0]) ?? 0) : "var(--gk-faint)");
    };
    for (const region of canvas.all(".region")) {
      const { op, from = "", to = "" } = region.dataset;
      paint(region, op ?? (groups.get(from) === groups.get(to) ? from : undefined));
    }
    for (const edge of canvas.all(".edge")) {
      const { from = "", to = "" } = edge.dataset;
      const [source, target] = [groups.get(from), groups.get(to)];
      const copied = Boolean(source !== target && target?.copies.includes(from));
      edge.classList.toggle("copied", copied);
      edge.classList.toggle("cut", Boolean(source && target && source !== target && !copied));
      edge.classList.toggle("refused", mark === "no" && from === subjects[0] && to === subjects[1]);
    }
    this.#number(canvas, settled);
  }

  /** Colour is never the only signal. @param {Canvas} canvas @param {boolean} shown */
  #number(canvas, shown) {
    for (const old of canvas.all(".area-number")) old.remove();
    for (const [index, area] of shown ? this.#areas.entries() : []) {
      const rect = area.ops.map((op) => canvas.nodes.get(op)?.rect).find(Boolean);
      if (!rect) continue;
      const badge = `<circle r="9" style="--area:${areaColour(index)}"/><text y="4">${index + 1}</text>`;
      const place = `translate(${rect[0] - 6},${rect[1] - 2})`;
      canvas.layer.insertAdjacentHTML("beforeend", `<g class="area-number" transform="${place}">${badge}</g>`);
    }
  }

  /** @param {import("./stepper.js").Step} step */
  cards(step) {
    if (!this.#isResult) return [checksCard(step) ?? h("section.gk-card.gk-hint", {}, step.sentence)];
    const drawn = [...this.#areas.entries()].filter(([, area]) => area.ops.some((op) => this.canvases[0].nodes.has(op)));
    return drawn.map(([index, area]) => {
      const number = h("b.gk-area-number", { style: `--area:${areaColour(index)}` }, String(index + 1));
      return h("section.gk-card.gk-area", {}, h("h3", {}, number, h("span", {}, area.title)), factList(area.facts));
    });
  }
}
