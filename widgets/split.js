// The Split tab: areas form step by step, and can be edited. The nodes hold still; only their regions are painted again.

import { areaColour, byOp, paintAreas, replayAreas } from "./areas.js";
import { Canvas } from "./canvas.js";
import { factList, later } from "./cards.js";
import { button, checkbox, fill, h, iconButton, menu, segments } from "./dom.js";
import { decisionCard, opCard, whyNotCard } from "./editing.js";
import { chooseFile, download } from "./files.js";
import { Panel } from "./panel.js";

/** @typedef {import("./types.js").Step} SplitStep */

const MAX_CARDS = 60;

export class SplitPanel extends Panel {
  /** @type {Map<string, number>} each op's area in the finished plan */
  #home = new Map();
  /** @type {import("./types.js").Overview["plan"] | null} the one that is drawn */
  #plan = null;
  /** @type {{view: import("./types.js").View, planned: number} | null} */
  #last = null;
  #step = 0;
  #isResult = true;
  #showsRefusals = false;
  #beside = h("select", { ariaLabel: "Beside it", onchange: () => this.app.refresh(this.app.around) });
  #flags = h("span.gk-choices");
  #undo = iconButton("↶", "Undo", () => this.app.act("undo"));
  #redo = iconButton("↷", "Redo", () => this.app.act("redo"));

  /** @param {import("./app.js").App} app */
  constructor(app) {
    super(app);
    const [mine, other] = [new Canvas(app), new Canvas(app)];
    [mine.twin, other.twin, this.canvases] = [other, mine, [mine, other]];
    const files = menu(
      "Plan",
      button("Save the plan", () => app.attempt(async () => download(await app.client.ask("save_plan")))),
      button("Load a plan…", () =>
        app.attempt(() => chooseFile().then((file) => file && app.client.ask("load_plan", ...file))),
      ),
    );
    fill(
      this.tools,
      ...(app.isLive ? [this.#flags, this.#undo, this.#redo, files] : []),
      h("label.gk-switch", {}, "beside it", this.#beside),
      segments({ "": "Ops", areas: "Area graph" }, (mode) => this.setMode(mode)),
    );
    const legend = h(
      "div.gk-legend",
      {},
      h("span", {}, h("i.area"), "an area"),
      h("span", {}, h("em", {}, "4 MB"), "a cut edge goes through memory"),
      checkbox("show refusals", (on) => {
        this.#showsRefusals = on;
        app.refresh(app.around);
      }),
    );
    fill(this.element, h("div.gk-panes", {}, mine.element, other.element), legend);
  }

  /** The name of the plan that is shown beside this one. @returns {string} */
  get beside() {
    return this.#beside.value;
  }

  /** @param {import("./types.js").Listing} listing */
  steps(listing) {
    return [...listing.steps, ...this.app.overview.plan.steps];
  }

  /** @param {SplitStep} step */
  hides(step) {
    return step.mark === "no" && !this.#showsRefusals;
  }

  /** One picture serves every step, unless it is partial and lacks the step's ops. @param {SplitStep[]} steps @param {number} step */
  async load(steps, step) {
    const { app } = this;
    if (this.mode) return app.view(0);
    const subject = steps[step].subjects?.[0];
    /** @param {import("./types.js").View} view */
    const serves = (view) => !subject || view.pictures[0].nodes.some((node) => node.name === subject);
    const wanted = await app.view(0);
    const last = this.#last?.planned === app.overview.planned && !app.hasOwnLook ? this.#last.view : wanted;
    const view = [last, wanted].find(serves) ?? (app.around ? wanted : await app.view(0, subject));
    this.#last = { view, planned: app.overview.planned };
    return { ...view, other: this.#beside.value && (await app.client.get("beside", this.#beside.value)) };
  }

  /** @param {import("./types.js").View} view @param {SplitStep[]} steps @param {number} step */
  show(view, steps, step) {
    const [canvas, other] = this.canvases;
    const { plan, history, summary, flags } = this.app.overview;
    const { subjects = [], mark } = steps[step];
    fill(
      this.#flags,
      ...Object.entries(flags).map(([flag, on]) => checkbox(flag, (value) => this.app.act("flag", flag, value), on)),
    );
    const { beside } = this;
    const names = ["", "planned", ...this.app.overview.planners];
    fill(this.#beside, ...names.map((value) => h("option", { value, selected: value === beside }, value || "nothing")));
    [this.#undo.disabled, this.#redo.disabled] = history.map((can) => !can);
    [this.#step, this.#isResult] = [step, step === steps.length - 1];
    this.#plan = plan;
    this.#home = new Map(plan.areas.flatMap((ops, index) => ops.map((op) => [op, index])));
    other.element.hidden = !view.other;
    canvas.show(view.pictures[0]);
    canvas.mark("subject", subjects);
    canvas.follow(subjects[0]);
    fill(canvas.title, view.other ? `This plan: ${summary.split("→ ")[1]}` : null);
    if (this.mode) return;

    const groups = replayAreas([...this.#home.keys()], steps.slice(0, step + 1));
    // An area takes the colour that it will end with, once it has begun to form.
    const settled = steps.slice(step + 1).every((after) => !after.changes?.length);
    paintAreas(canvas, groups, ({ ops }) => {
      const index = this.#home.get(ops[0]) ?? 0;
      return {
        colour: settled || ops.length > 1 ? areaColour(index) : "var(--gk-faint)",
        label: settled ? `${index + 1}` : "",
      };
    });
    for (const edge of canvas.all(".edge")) {
      edge.classList.toggle(
        "refused",
        mark === "no" && edge.dataset.from === subjects[0] && edge.dataset.to === subjects[1],
      );
    }
    if (!view.other) return;
    other.show(view.pictures[0]);
    fill(other.title, `${this.#beside.value}: ${view.other.summary}`);
    const numbers = new Map(
      view.other.areas.map((/** @type {unknown} */ area, /** @type {number} */ index) => [area, index]),
    );
    paintAreas(other, byOp(view.other.areas), (area) => ({
      colour: areaColour(numbers.get(area)),
      label: `${numbers.get(area) + 1}`,
    }));
  }

  /** @param {SplitStep} step @param {string[]} selection */
  cards(step, selection) {
    const { app } = this;
    if (this.#plan !== app.overview.plan) return []; // another is on its way
    const ops = selection.filter((name) => this.#home.has(name));
    if (ops.length === 2) return [whyNotCard(app, ops[0], ops[1])];
    if (!this.#isResult && step.subjects) return [decisionCard(app, step, this.#step)];
    if (!this.#isResult) return [h("section.gk-card.gk-hint", {}, step.sentence)];
    const drawn = (ops.length ? ops : [...this.canvases[0].nodes.keys()]).flatMap((name) => this.#home.get(name) ?? []);
    const indices = [...new Set(drawn)].sort((a, b) => a - b).slice(0, MAX_CARDS);
    /** @param {Record<string, import("./types.js").AreaFacts>} facts */
    const cards = (facts) => indices.map((index) => this.#areaCard(index, facts[index], ops[0]));
    const { facts } = app.overview.plan;
    return facts ? cards(facts) : [later(app.client.get("facts", indices).then(cards))];
  }

  /** @param {number} index @param {import("./types.js").AreaFacts} area @param {string | undefined} op the selected one */
  #areaCard(index, area, op) {
    const number = h("b.gk-area-number", { style: `--area:${areaColour(index)}` }, String(index + 1));
    const isReduction = [...this.canvases[0].all(".node.reduce")].some((node) => node.dataset.name === op);
    const actions = op !== undefined && this.app.isLive && opCard(this.app, op, area, isReduction);
    return h(
      "section.gk-card.gk-area",
      {},
      h("h3", {}, number, h("span", {}, area.title)),
      factList(area.facts),
      actions,
    );
  }

  keys() {
    const [a, b] = this.app.selection;
    return { m: () => b && this.app.act("edit", "merge", a, b), c: () => a && this.app.act("edit", "cut", a) };
  }
}
