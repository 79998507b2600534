// The explorer's frame: its tabs, and the state that they share.

/** @import { Panel } from "./panel.js" */
/** @import { Model, Overview, Refusal, View, ViewOptions } from "./types.js" */

import { nodeCard } from "./cards.js";
import { Client } from "./client.js";
import { fill, h } from "./dom.js";
import { ErrorBanner } from "./errors.js";
import { Header } from "./header.js";
import { InliningPanel } from "./inlining.js";
import { KernelsPanel } from "./kernels.js";
import { handleKey } from "./keys.js";
import { PassesPanel } from "./passes.js";
import { Search } from "./search.js";
import { SplitPanel } from "./split.js";
import { Stepper } from "./stepper.js";
import { TimingPanel } from "./timing.js";

/** @type {Record<string, string>} */
const TAB_LABELS = { passes: "Passes", inlining: "Inlining", split: "Split", kernels: "Kernels", timing: "Timing" };

/** Traits that change in one message fire one event each. Awaiting this waits until all of them are set. */
const allTraitsSet = () => Promise.resolve();

export class App {
  around = ""; // the node that a partial picture is centred on
  stepper = new Stepper((step) => this.#setStep(step));
  /** @type {string[]} kernels and functions, collapsed or expanded by hand */
  #toggled = [];
  #tabs = h("div.gk-tabs", { role: "tablist" });
  #tools = h("div.gk-tab-tools");
  #stage = h("main.gk-stage");
  #inspector = h("aside.gk-inspector");
  #errors = new ErrorBanner(this);
  #shown = { revision: 0, planned: 0, tab: "" };
  #latestRefresh = 0; // an answer that arrives after a later refresh has begun is dropped

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.client = new Client(model);
    this.search = new Search(this);
    this.header = new Header(this);
    this.split = new SplitPanel(this);
    this.timing = new TimingPanel(this);
    /** @type {Record<string, Panel>} */
    this.panels = {
      passes: new PassesPanel(this),
      inlining: new InliningPanel(this),
      split: this.split,
      kernels: new KernelsPanel(this),
      timing: this.timing,
    };
    for (const tab of this.overview.tabs) {
      const properties = { role: "tab", value: tab, onclick: () => this.setTab(tab) };
      this.#tabs.append(h("button.gk-tab", properties, TAB_LABELS[tab]));
    }
    const tabRow = h("div.gk-tab-row", {}, this.#tabs, this.#tools);
    const body = h("div.gk-body", {}, this.stepper.list, this.#stage, this.#inspector, this.#errors.element);
    this.element = h("div.gk-explorer", { tabIndex: 0 }, this.header.element, tabRow, body, this.stepper.bar);
    this.element.classList.toggle("gk-saved", !this.isLive);
    this.element.dataset.lmSuppressShortcuts = "true"; // or JupyterLab would take the keys
    this.element.onkeydown = (/** @type {KeyboardEvent} */ event) => handleKey(this, event);

    model.on("msg:custom", (reply) => this.client.receive(reply));
    model.on("change:tab", () => this.refresh());
    model.on("change:_steps", () => this.refresh());
    model.on("change:_overview", () => this.refresh(this.around));
    model.on("change:selection", () => this.#onSelectionChange());
    model.on("change:_timings", () => {
      if (this.tab === "timing") this.refresh(this.around);
    });
    this.refresh();
  }

  /** @returns {Overview} */
  get overview() {
    return this.model.get("_overview");
  }

  /** @returns {string} */
  get tab() {
    return this.model.get("tab");
  }

  /** @returns {string[]} */
  get selection() {
    return this.model.get("selection");
  }

  /** Whether Python is there to answer. In an exported page it is not. */
  get isLive() {
    return this.overview.live;
  }

  get panel() {
    return this.panels[this.tab];
  }

  get step() {
    return this.stepper.current;
  }

  /** Whether the user has recentred the picture, or collapsed or expanded a part of it. */
  get isViewCustomised() {
    return this.around !== "" || this.#toggled.length > 0;
  }

  /** Return the present view's options. Defaults are left out, since answers are cached by their question. */
  viewOptions(around = this.around) {
    /** @type {ViewOptions} */
    const options = this.panel.viewOptions();
    if (around) options.around = around;
    if (this.#toggled.length > 0) options.toggled = this.#toggled;
    return options;
  }

  /**
   * @param {number} step
   * @returns {Promise<View>}
   */
  view(step, around = this.around) {
    return this.client.get("view", this.tab, step, this.viewOptions(around));
  }

  /** @param {string} tab */
  setTab(tab) {
    this.#setTrait("tab", tab);
  }

  /** @param {string[]} names */
  select(names) {
    this.#setTrait("selection", names);
  }

  /**
   * Select what was clicked. With `extend`, the node that was selected last stays too.
   * @param {string | undefined} name undefined for a click on the background
   * @param {{extend: boolean}} options
   */
  selectClicked(name, { extend }) {
    const names = extend ? this.selection.filter((other) => other !== name).slice(-1) : [];
    if (name !== undefined) names.push(name);
    this.select(names);
  }

  /**
   * Select a node, and bring it into view.
   * @param {string} name
   */
  goTo(name) {
    this.select([name]);
    return this.#reveal(name);
  }

  /**
   * Collapse or expand a kernel or a function.
   * @param {string} name
   */
  toggle(name) {
    if (this.#toggled.includes(name)) this.#toggled = this.#toggled.filter((other) => other !== name);
    else this.#toggled = [...this.#toggled, name];
    this.refresh(this.around);
  }

  /** Take the keyboard focus from a control that may be about to be removed. */
  takeFocus() {
    this.element.focus({ preventScroll: true });
  }

  /**
   * Ask Python to do something, and show why if it refuses.
   * @param {string} action
   * @param {...any} args
   */
  act(action, ...args) {
    this.takeFocus();
    if (this.isLive) this.attempt(() => this.client.ask(action, ...args));
  }

  /**
   * Run `action`, and show the error if it fails.
   * @param {() => Promise<any>} action
   */
  async attempt(action) {
    this.#errors.clear();
    try {
      await action();
    } catch (error) {
      this.#errors.show(/** @type {Refusal} */ (error));
      this.header.updateMenus(); // one may show a choice that was refused
    }
  }

  /** Show what the traits now say, with a partial picture centred on the node `around`. */
  async refresh(around = "") {
    this.#latestRefresh += 1;
    const thisRefresh = this.#latestRefresh;
    const isStale = () => thisRefresh !== this.#latestRefresh;
    this.element.ariaBusy = "true";
    await allTraitsSet();
    if (isStale()) return;

    const isNewTab = this.tab !== this.#shown.tab;
    const notice = this.#hasNewRevision ? this.overview.notice : "";
    this.around = around;
    this.#showFrame();
    await this.attempt(() => (this.tab === "timing" ? this.timing.update() : this.#showStep(isStale)));
    if (isStale()) return;

    if (notice) this.#errors.show({ message: notice });
    this.inspect();
    this.element.ariaBusy = "false";
    // The selection follows the user from tab to tab.
    if (isNewTab) await this.#reveal(this.selection.at(-1));
  }

  /** Mark the selection, and fill the inspector. */
  inspect() {
    const { panel, selection } = this;
    const canvases = panel.visibleCanvases;
    for (const canvas of canvases) canvas.mark("selected", selection);
    this.search.mark();

    const cards = [];
    if (panel.showsNodeCard && selection.length === 1) {
      const [name] = selection;
      const node = canvases.findLast((canvas) => canvas.nodes.has(name))?.nodes.get(name);
      if (node) cards.push(nodeCard(node, () => this.select([])));
    }
    const step = this.stepper.steps[this.step];
    if (step && this.tab !== "timing") cards.push(...panel.cards(step, selection));
    fill(this.#inspector, ...cards);
    this.#inspector.scrollTop = 0;
  }

  get #hasNewRevision() {
    return this.overview.revision !== this.#shown.revision;
  }

  async #onSelectionChange() {
    await allTraitsSet();
    if (this.#hasNewRevision) return; // the refresh for the new graph shows the selection too
    this.inspect();
    await this.#reveal(this.selection.at(-1));
  }

  /**
   * Bring a node into view: by panning, by going to its kernel, or by drawing its neighbourhood.
   * @param {string | undefined} name
   */
  async #reveal(name) {
    const canvases = this.panel.visibleCanvases;
    if (name === undefined || canvases.length === 0) return;
    const isDrawn = canvases.some((canvas) => canvas.nodes.has(name));
    if (!isDrawn && this.tab === "kernels") {
      const kernelStep = this.stepper.steps.findIndex((step) => step.subjects?.includes(name));
      if (kernelStep >= 0 && kernelStep !== this.step) {
        this.#setStep(kernelStep);
        return;
      }
    }
    if (!isDrawn && name !== this.around) {
      const mayBeHidden = this.panel.mode !== "" || canvases.some((canvas) => canvas.hidesNodes);
      const hasNeighbourhoods = this.isLive || this.tab === "split";
      if (mayBeHidden && hasNeighbourhoods) await this.refresh(name);
    }
    for (const canvas of canvases) canvas.panTo(name);
  }

  /**
   * @param {string} name
   * @param {any} value
   */
  #setTrait(name, value) {
    this.model.set(name, value);
    this.model.save_changes();
  }

  /** @param {number} step */
  #setStep(step) {
    this.#setTrait("_steps", { ...this.model.get("_steps"), [this.tab]: step });
  }

  /** @param {() => boolean} isStale */
  async #showStep(isStale) {
    const { tab, panel } = this;
    const listing = await this.client.get("listing", tab);
    if (isStale()) return;
    const steps = panel.steps(listing);
    const wantedStep = this.model.get("_steps")[tab] ?? listing.start;
    const step = Math.min(wantedStep, steps.length - 1);
    this.stepper.show(steps, step, (candidate) => panel.hides(candidate));
    const view = await panel.load(steps, step).catch((error) => {
      this.#stage.style.visibility = "hidden"; // or the last picture would pass for this step's
      throw error;
    });
    this.#stage.style.visibility = "";
    if (!isStale()) panel.show(view, steps, step);
  }

  /** Update the header and the tabs, and put the present tab's panel on the stage. */
  #showFrame() {
    const { revision, planned, first } = this.overview;
    if (this.#hasNewRevision) {
      const isEdit = planned === this.#shown.planned;
      this.client.reset(first, { isEdit });
      this.header.updateSummary();
      if (!isEdit) {
        this.header.updateMenus();
        this.around = "";
        this.#toggled = [];
      }
    }
    this.#shown = { revision, planned, tab: this.tab };
    for (const button of this.#tabs.children) button.ariaSelected = button.value === this.tab;
    this.element.dataset.tab = this.tab;
    if (this.tab === "timing") this.#stage.style.visibility = "";
    if (this.panel.element.parentNode !== this.#stage) {
      fill(this.#stage, this.panel.element);
      fill(this.#tools, this.panel.tools);
      fill(this.#inspector);
    }
  }
}
