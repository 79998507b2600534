// The explorer's frame: its tabs, and the state that they share.

import { nodeCard } from "./cards.js";
import { Client } from "./client.js";
import { button, fill, h, iconButton } from "./dom.js";
import { Header } from "./header.js";
import { InliningPanel } from "./inlining.js";
import { KernelsPanel } from "./kernels.js";
import { PassesPanel } from "./passes.js";
import { Search } from "./search.js";
import { SplitPanel } from "./split.js";
import { Stepper } from "./stepper.js";
import { TimingPanel } from "./timing.js";

export class App {
  around = ""; // the node that a partial picture is centred on
  /** @type {string[]} kernels and functions, collapsed or expanded by hand */
  #toggled = [];
  #tabs = h("div.gk-tabs", { role: "tablist" });
  #tools = h("div.gk-tab-tools");
  #error = h("div.gk-error", { role: "alert" });
  #stage = h("main.gk-stage");
  #inspector = h("aside.gk-inspector");
  #stepper = new Stepper((step) => this.#setStep(step));
  #seen = { revision: 0, planned: 0, tab: "" };
  #turn = 0; // an answer that arrives after a later request is dropped

  /** @param {import("./types.js").Model} model */
  constructor(model) {
    this.model = model;
    this.client = new Client(model);
    this.search = new Search(this);
    this.header = new Header(this);
    this.split = new SplitPanel(this);
    this.timing = new TimingPanel(this);
    /** @type {Record<string, import("./panel.js").Panel>} */
    this.panels = {
      passes: new PassesPanel(this),
      inlining: new InliningPanel(this),
      split: this.split,
      kernels: new KernelsPanel(this),
      timing: this.timing,
    };
    for (const tab of this.overview.tabs) {
      this.#tabs.append(
        h(
          "button.gk-tab",
          { role: "tab", value: tab, onclick: () => this.#set("tab", tab) },
          tab[0].toUpperCase() + tab.slice(1),
        ),
      );
    }
    const body = h("div.gk-body", {}, this.#stepper.list, this.#stage, this.#inspector, this.#error);
    const row = h("div.gk-tab-row", {}, this.#tabs, this.#tools);
    this.element = h("div.gk-explorer", { tabIndex: 0 }, this.header.element, row, body, this.#stepper.bar);
    this.element.dataset.lmSuppressShortcuts = "true"; // or JupyterLab would take the keys
    this.element.onkeydown = (/** @type {KeyboardEvent} */ event) => this.#onKey(event);

    model.on("msg:custom", (reply) => this.client.receive(reply));
    model.on("change:tab", () => this.refresh());
    model.on("change:_steps", () => this.refresh());
    model.on("change:_overview", () => this.refresh(this.around));
    model.on("change:selection", () => this.#onSelection());
    this.element.classList.toggle("gk-saved", !this.isLive);
    model.on("change:_timings", () => this.tab === "timing" && this.refresh(this.around));
    this.refresh();
  }

  /** @returns {import("./types.js").Overview} */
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

  get isLive() {
    return this.overview.live;
  }

  get panel() {
    return this.panels[this.tab];
  }

  get step() {
    return this.#stepper.current;
  }

  get hasOwnLook() {
    return Boolean(this.around || this.#toggled.length);
  }

  /** @returns {import("./types.js").Look} */
  look(around = this.around) {
    return {
      ...this.panel.look(),
      ...(around && { around }),
      ...(this.#toggled.length > 0 && { toggled: this.#toggled }),
    };
  }

  /** @param {number} step @returns {Promise<import("./types.js").View>} */
  view(step, around = this.around) {
    return this.client.get("view", this.tab, step, this.look(around));
  }

  /** @param {string[]} names */
  select(names) {
    this.#set("selection", names);
  }

  /** A click on a node, or beside all of them. @param {string | undefined} name @param {boolean} adds */
  pick(name, adds) {
    const kept = adds ? this.selection.filter((other) => other !== name).slice(-1) : [];
    this.select(name === undefined ? kept : [...kept, name]);
  }

  /** Select a node, and bring it into sight. @param {string} name */
  goTo(name) {
    this.select([name]);
    return this.#bringIntoSight(name);
  }

  async #onSelection() {
    await null; // a new graph may be coming with it
    if (this.overview.revision !== this.#seen.revision) return;
    this.inspect();
    await this.#bringIntoSight(this.selection.at(-1));
  }

  /** @param {string | undefined} name */
  async #bringIntoSight(name) {
    const canvases = this.panel.inSight;
    if (name === undefined || !canvases.length) return;
    if (!canvases.some((canvas) => canvas.nodes.has(name))) {
      const holder =
        this.tab === "kernels" ? this.#stepper.steps.findIndex((step) => step.subjects?.includes(name)) : -1;
      if (holder >= 0 && holder !== this.step) return this.#setStep(holder);
      const mayHide = canvases.some((canvas) => canvas.isPartial || canvas.all(".collapsed").length || this.panel.mode);
      if (mayHide && name !== this.around && (this.isLive || this.tab === "split")) await this.refresh(name);
    }
    for (const canvas of canvases) canvas.follow(name);
  }

  /** @param {string} name */
  toggle(name) {
    this.#toggled = this.#toggled.includes(name)
      ? this.#toggled.filter((other) => other !== name)
      : [...this.#toggled, name];
    this.refresh(this.around);
  }

  /** Ask Python to do something. @param {string} ask @param {...any} args */
  act(ask, ...args) {
    this.element.focus({ preventScroll: true }); // the control that was used may be about to go
    return this.isLive && this.attempt(() => this.client.ask(ask, ...args));
  }

  /** Do something that may be refused, and show why if it is. @param {() => Promise<any>} action */
  async attempt(action) {
    this.#showError(null);
    try {
      await action();
    } catch (error) {
      this.#showError(error);
      this.header.update(false); // a menu may show a choice that was refused
    }
  }

  async refresh(around = "") {
    const turn = ++this.#turn;
    this.element.ariaBusy = "true";
    await null; // traits that change together are all set by now
    if (turn !== this.#turn) return;
    const hasArrived = this.tab !== this.#seen.tab;
    const notice = this.overview.revision !== this.#seen.revision && this.overview.notice;
    this.around = around;
    this.#showFrame();
    await this.attempt(() => (this.tab === "timing" ? this.timing.update() : this.#showStep(turn)));
    if (turn !== this.#turn) return;
    if (notice) this.#showError({ message: notice });
    this.inspect();
    this.element.ariaBusy = "false";
    // The selection follows the user from tab to tab.
    if (hasArrived) await this.#bringIntoSight(this.selection.at(-1));
  }

  /** Mark the selection, and fill the inspector. */
  inspect() {
    const { panel, selection } = this;
    const canvases = panel.inSight;
    for (const canvas of canvases) canvas.mark("selected", selection);
    this.search.mark();
    const node =
      selection.length === 1 && canvases.findLast((canvas) => canvas.nodes.has(selection[0]))?.nodes.get(selection[0]);
    const step = this.tab !== "timing" && this.#stepper.steps[this.step];
    fill(
      this.#inspector,
      panel.showsNodeCard && node && nodeCard(node, () => this.select([])),
      ...(step ? panel.cards(step, selection) : []),
    );
    this.#inspector.scrollTop = 0;
  }

  /** @param {string} name @param {any} value */
  #set(name, value) {
    this.model.set(name, value);
    this.model.save_changes();
  }

  /** @param {number} step */
  #setStep(step) {
    this.#set("_steps", { ...this.model.get("_steps"), [this.tab]: step });
  }

  /** @param {number} turn */
  async #showStep(turn) {
    const { tab, panel } = this;
    const listing = await this.client.get("listing", tab);
    if (turn !== this.#turn) return;
    const steps = panel.steps(listing);
    const step = Math.min(this.model.get("_steps")[tab] ?? listing.start, steps.length - 1);
    this.#stepper.show(steps, step, (one) => panel.hides(one));
    const view = await panel.load(steps, step).catch((error) => {
      this.#stage.style.visibility = "hidden"; // or the last picture would pass for this step's
      throw error;
    });
    this.#stage.style.visibility = "";
    if (turn === this.#turn) panel.show(view, steps, step);
  }

  #showFrame() {
    const { revision, planned, first } = this.overview;
    if (revision !== this.#seen.revision) {
      const isEdit = planned === this.#seen.planned;
      this.client.reset(first, isEdit);
      this.header.update(isEdit);
      if (!isEdit) [this.around, this.#toggled] = ["", []];
    }
    this.#seen = { revision, planned, tab: this.tab };
    for (const one of this.#tabs.children) one.ariaSelected = one.value === this.tab;
    this.element.dataset.tab = this.tab;
    if (this.tab === "timing") this.#stage.style.visibility = "";
    if (this.panel.element.parentNode === this.#stage) return;
    fill(this.#stage, this.panel.element);
    fill(this.#tools, this.panel.tools);
    fill(this.#inspector);
  }

  /** A refused edit lights up its cycle, and offers the merge that would be legal. @param {any} error */
  #showError(error) {
    for (const canvas of this.split.canvases) canvas.mark("fault", error?.cycle ?? []);
    if (!error) return fill(this.#error);
    const offer = error.larger?.length > 0 && button("Merge those", () => this.act("edit", "merge", ...error.larger));
    const sentence = error.message.replace(/^[a-z](?=[a-z]* )/, (/** @type {string} */ first) => first.toUpperCase());
    fill(
      this.#error,
      h("span", {}, sentence),
      offer,
      iconButton("×", "Dismiss", () => this.#showError(null)),
    );
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const isTyping = /** @type {Element} */ (event.target).matches("select, input:not([type=checkbox])");
    if (isTyping || event.altKey || ((event.ctrlKey || event.metaKey) && event.key.toLowerCase() !== "z")) return;
    const [canvas] = this.panel.inSight;
    const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -Infinity, End: Infinity };
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ...Object.fromEntries(
        Object.entries(this.tab === "timing" ? {} : steps).map(([key, by]) => [key, () => this.#stepper.move(by)]),
      ),
      ...Object.fromEntries(this.overview.tabs.map((tab, index) => [index + 1, () => this.#set("tab", tab)])),
      Escape: () => (this.header.help.open ? this.header.help.toggleAttribute("open") : this.select([])),
      f: () => canvas?.fit(),
      "+": () => canvas?.zoom(1.25),
      "-": () => canvas?.zoom(0.8),
      "/": () => this.search.input.focus(),
      "?": () => this.header.help.toggleAttribute("open"),
      z: () => this.act(event.shiftKey ? "redo" : "undo"),
      Z: () => this.act("redo"),
      ...this.panel.keys(),
    };
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    this.element.focus({ preventScroll: true }); // what has the focus may be about to go
    actions[event.key]();
  }
}
