// The Passes tab: before and after, side by side or as a text diff.

/** @import { App } from "./app.js" */
/** @import { Listing, Step, View } from "./types.js" */

import { Canvas } from "./canvas.js";
import { logCard } from "./cards.js";
import { button, checkbox, fill, h, labelled, scrollIntoView, segmentedControl } from "./dom.js";
import { Panel } from "./panel.js";

const MARK_SIGNS = { added: "+", removed: "−", changed: "~" };
/** @type {Record<string, string>} by the first character of a line of a unified diff */
const DIFF_CLASSES = { "+": "added", "-": "removed", "@": "gap" };
const FIRST_LINE_OF_A_CHANGE = ":is(.added, .removed):not(:is(.added, .removed) + *)";
const SOURCE_PROGRAM = -1; // as a step to compare with

export class PassesPanel extends Panel {
  #hidesUnchanged = false;
  #showsLog = false;
  /** @type {string[]} */
  #changedNodes = [];
  /** @type {Step[]} */
  #steps = [];
  #against = h("select", { ariaLabel: "Compare with", onchange: () => this.app.refresh() });
  #diff = h("div.gk-code.gk-diff");
  #counts = h("span.gk-counts");
  #goOnSlot = h("span");

  /** @param {App} app */
  constructor(app) {
    super(app);
    this.canvases = Canvas.linkedPair(app);
    fill(
      this.tools,
      this.#goOnSlot,
      app.isLive && labelled("against", this.#against),
      button("Next change", () => this.#goToNextChange()),
      segmentedControl({ "": "Graph", text: "Text" }, (mode) => this.setMode(mode)),
    );
    const hideUnchanged = checkbox("hide unchanged passes", (checked) => {
      this.#hidesUnchanged = checked;
      app.refresh(app.around);
      app.attempt(() => this.#surveyFiles());
    });
    const showLog = checkbox("list the decisions", (checked) => {
      this.#showsLog = checked;
      app.inspect();
    });
    const panes = h("div.gk-panes", {}, ...this.canvases.map((canvas) => canvas.element));
    fill(this.element, panes, this.#diff, h("div.gk-legend", {}, this.#counts, hideUnchanged, showLog));
  }

  viewOptions() {
    const options = super.viewOptions();
    if (this.#against.value !== "") options.against = Number(this.#against.value);
    return options;
  }

  /** @param {Listing} listing */
  steps({ steps }) {
    if (steps !== this.#steps) {
      this.#steps = steps;
      fill(
        this.#against,
        h("option", { value: "" }, "the pass before"),
        h("option", { value: SOURCE_PROGRAM }, "the start"),
        ...steps.map((step, index) => h("option", { value: index }, `after ${index + 1}. ${step.label}`)),
      );
    }
    return steps;
  }

  /** @param {Step} step */
  hides(step) {
    return this.#hidesUnchanged && step.dim === true;
  }

  /**
   * @param {View} view
   * @param {Step[]} steps
   * @param {number} step
   */
  show(view, steps, step) {
    super.show(view, steps, step);
    const { app } = this;
    const { diff = [], changes = [], counts } = view;
    fill(this.#diff, ...diff.map(diffLine));
    fill(this.#counts, ...markCounts(counts));

    // An exported page cannot draw another neighbourhood, so it can go only to the changes that are drawn.
    const isDrawn = (/** @type {string} */ name) => this.canvases.some((canvas) => canvas.nodes.has(name));
    this.#changedNodes = app.isLive ? changes : changes.filter(isDrawn);

    const { file, mark } = steps[step];
    const isCompiledFile = mark === "end";
    const canGoOn = app.isLive && file !== undefined && !isCompiledFile;
    fill(this.#goOnSlot, canGoOn && button("Go on from here", () => app.act("graph", file)));
  }

  /** @param {Step} step */
  cards({ log = [] }) {
    if (!this.#showsLog) return [];
    return [logCard(log.length > 0 ? log : ["This pass recorded no decision."])];
  }

  keys() {
    return { n: () => this.#goToNextChange() };
  }

  /** Read the files of a large dump folder one by one, for as long as unchanged passes are to be hidden. */
  async #surveyFiles() {
    const { app } = this;
    const steps = this.#steps;
    for (const [index, step] of steps.entries()) {
      if (!app.isLive || !this.#hidesUnchanged || steps !== this.#steps) return;
      const isSurveyed = step.dim !== undefined;
      if (isSurveyed) continue;
      Object.assign(step, await app.client.get("survey", index));
      if (app.panel === this) await app.refresh(app.around);
    }
  }

  #goToNextChange() {
    if (this.mode === "text") {
      const lines = [...this.#diff.querySelectorAll(FIRST_LINE_OF_A_CHANGE)];
      const next = itemAfter(lines, this.#diff.querySelector(".selected"));
      for (const line of lines) line.classList.toggle("selected", line === next);
      if (next) scrollIntoView(this.#diff, next);
    } else {
      const next = itemAfter(this.#changedNodes, this.app.selection[0]);
      if (next !== undefined) this.app.goTo(next);
    }
  }
}

/**
 * Return the item after `current`, or the first if `current` is the last or is not there.
 * @template T
 * @param {T[]} items
 * @param {T} current
 * @returns {T | undefined}
 */
function itemAfter(items, current) {
  return items[items.indexOf(current) + 1] ?? items[0];
}

/** @param {string} line */
function diffLine(line) {
  const element = h("div.gk-line", {}, line);
  const cssClass = DIFF_CLASSES[line[0]];
  if (cssClass) element.classList.add(cssClass);
  return element;
}

/** @param {Record<string, number> | undefined} counts by mark; a text diff has none */
function markCounts(counts) {
  if (!counts) return [];
  return Object.entries(MARK_SIGNS).map(([mark, sign]) =>
    h("span", {}, h(`b.${mark}`, {}, sign), `${counts[mark] ?? 0} ${mark}`),
  );
}
