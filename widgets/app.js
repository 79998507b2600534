// The explorer's frame: its header, its tabs, and the state that they share.

import { nodeCard } from "./cards.js";
import { Client } from "./client.js";
import { fill, h, picker } from "./dom.js";
import { InliningPanel } from "./inlining.js";
import { KernelsPanel } from "./kernels.js";
import { PassesPanel } from "./passes.js";
import { SplitPanel } from "./split.js";
import { Stepper } from "./stepper.js";
import { TimingPanel } from "./timing.js";

export class App {
  around = ""; // the node that a partial picture is centred on
  #header = h("header.gk-header");
  #error = h("div.gk-error", { role: "alert" });
  #stage = h("main.gk-stage");
  #inspector = h("aside.gk-inspector");
  #stepper = new Stepper((step) => this.set("_steps", { ...this.model.get("_steps"), [this.tab]: step }));
  /** @type {Record<string, any>} */
  #panels;
  #revision = 0;
  #turn = 0; // an answer that arrives after a later request is dropped

  /** @param {any} model */
  constructor(model) {
    this.model = model;
    this.client = new Client(model);
    this.#panels = {
      passes: new PassesPanel(this),
      inlining: new InliningPanel(this),
      split: new SplitPanel(this),
      kernels: new KernelsPanel(this),
      timing: new TimingPanel(this, model.get("_overview").devices),
    };
    const body = h("div.gk-body", {}, this.#stepper.list, this.#stage, this.#inspector);
    this.element = h("div.gk-explorer", { tabIndex: 0 }, this.#header, this.#error, body, this.#stepper.bar);
    this.element.dataset.lmSuppressShortcuts = "true"; // or JupyterLab would take the arrow keys
    this.element.onkeydown = (/** @type {KeyboardEvent} */ event) => this.#onKey(event);
  }

  /** @returns {string} */
  get tab() {
    return this.model.get("tab");
  }

  /** @param {string} name @param {any} value */
  set(name, value) {
    this.model.set(name, value);
    this.model.save_changes();
  }

  /** @param {string[]} names */
  select(names) {
    this.set("selection", names);
  }

  /** @param {string} name */
  centre(name) {
    const partial = (/** @type {any} */ canvas) => canvas.nodes.size < canvas.picture?.total;
    if (this.#panels[this.tab].canvases.some(partial)) this.refresh(name);
  }

  /** @param {number} step */
  view(step, around = this.around) {
    return this.client.get("view", this.tab, step, around);
  }

  /** Do something that Python may refuse, and show why if it does. @param {() => Promise<any>} action */
  async attempt(action) {
    fill(this.#error);
    try {
      await action();
    } catch (error) {
      fill(this.#error, /** @type {Error} */ (error).message);
    }
  }

  async refresh(around = "") {
    const turn = ++this.#turn;
    this.element.ariaBusy = "true";
    await null; // traits that change together are all set by now
    if (turn !== this.#turn) return;
    const { tab } = this;
    const panel = this.#panels[tab];
    this.around = around;
    this.#showFrame(panel);
    if (tab === "timing") this.showTimings();
    else {
      await this.attempt(async () => {
        const listing = await this.client.get("listing", tab);
        if (turn !== this.#turn) return;
        const step = Math.min(this.model.get("_steps")[tab], listing.steps.length - 1);
        this.#stepper.show(listing.steps, step);
        const view = await panel.load(listing, step);
        if (turn !== this.#turn) return;
        panel.show(view, listing, step);
      });
    }
    if (turn !== this.#turn) return;
    this.inspect();
    this.element.ariaBusy = "false";
  }

  showTimings() {
    this.#panels.timing.update(this.model.get("_timings"));
  }

  /** Mark the selection, and fill the inspector. */
  inspect() {
    const panel = this.#panels[this.tab];
    /** @type {string[]} */
    const names = this.model.get("selection");
    /** @type {import("./canvas.js").Canvas[]} */
    const canvases = panel.canvases;
    for (const canvas of canvases) canvas.mark("selected", names);
    panel.selected?.(names);
    const nodes = names.flatMap((name) => canvases.findLast((canvas) => canvas.nodes.has(name))?.nodes.get(name) ?? []);
    const step = this.#stepper.steps[this.#stepper.current];
    fill(
      this.#inspector,
      ...(panel.showsNodeCard === false ? [] : nodes.map((node) => nodeCard(node, () => this.select([])))),
      ...((step && panel.cards?.(step)) ?? []),
    );
    this.#inspector.scrollTop = 0;
  }

  /** @param {any} panel */
  #showFrame(panel) {
    const overview = this.model.get("_overview");
    if (overview.revision !== this.#revision) {
      this.#revision = overview.revision;
      this.client.reset(overview.first);
      this.#buildHeader(overview);
    }
    for (const button of this.#header.querySelectorAll(".gk-tab")) button.ariaSelected = button.value === this.tab;
    this.element.dataset.tab = this.tab;
    if (panel.element.parentNode !== this.#stage) fill(this.#stage, panel.element);
  }

  /** @param {any} overview */
  #buildHeader({ name, samples, planner, planners, summary, tabs }) {
    /** @param {string} ask */
    const choose = (ask) => (/** @type {string} */ choice) => this.attempt(() => this.client.ask(ask, choice));
    const buttons = tabs.map((/** @type {string} */ tab) =>
      h("button.gk-tab", { role: "tab", value: tab, onclick: () => this.set("tab", tab) }, tab[0].toUpperCase() + tab.slice(1)),
    );
    fill(
      this.#header,
      h("div.gk-tabs", { role: "tablist" }, ...buttons),
      h("span.gk-summary", {}, summary),
      picker("Graph", samples, name, (choice) => samples.includes(choice) && choose("sample")(choice)),
      picker("Planner", planners, planner, choose("planner")),
    );
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (this.tab === "timing" || /** @type {Element} */ (event.target).matches("select, input")) return;
    const { current, go } = this.#stepper;
    /** @type {Record<string, number>} */
    const targets = { ArrowLeft: current - 1, ArrowUp: current - 1, ArrowRight: current + 1, ArrowDown: current + 1, Home: 0, End: Infinity };
    if (event.key in targets) go(targets[event.key]);
    else if (event.key === "Escape") this.select([]);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}
