// The Split tab: areas form step by step, and can be edited. The nodes hold still; only their regions are repainted.

/** @import { App } from "./app.js" */
/** @import { AreaFacts, Listing, OtherPlan, Picture, PlanInfo, Step, View } from "./types.js" */

import { areaColour, areasByOp, paintAreas, replayAreas } from "./areas.js";
import { Canvas } from "./canvas.js";
import { factList, placeholder } from "./cards.js";
import { button, checkbox, fill, h, iconButton, labelled, menu, segmentedControl } from "./dom.js";
import { decisionCard, opActions, whyNotCard } from "./editing.js";
import { download, upload } from "./files.js";
import { Panel } from "./panel.js";

const MAX_AREA_CARDS = 60;

export class SplitPanel extends Panel {
  /** @type {PlanInfo | null} the one that is drawn */
  #plan = null;
  /** @type {Map<string, number>} the index of each op's area in the finished plan */
  #finalAreaIndex = new Map();
  /** @type {{view: View, planned: number} | null} */
  #lastLoaded = null;
  #step = 0;
  #isLastStep = true;
  #showsRefusals = false;
  #besideMenu = h("select", { ariaLabel: "Beside it", onchange: () => this.app.refresh(this.app.around) });
  #flags = h("span.gk-choices");
  #undo = iconButton("↶", "Undo", () => this.app.act("undo"));
  #redo = iconButton("↷", "Redo", () => this.app.act("redo"));

  /** @param {App} app */
  constructor(app) {
    super(app);
    this.canvases = Canvas.linkedPair(app);
    if (app.isLive) {
      const save = button("Save the plan", () => download(app, "save_plan"));
      const load = button("Load a plan…", () => upload(app, "load_plan"));
      this.tools.append(this.#flags, this.#undo, this.#redo, menu("Plan", save, load));
    }
    this.tools.append(
      labelled("beside it", this.#besideMenu),
      segmentedControl({ "": "Ops", areas: "Area graph" }, (mode) => this.setMode(mode)),
    );
    const legend = h(
      "div.gk-legend",
      {},
      h("span", {}, h("i.area"), "an area"),
      h("span", {}, h("em", {}, "4 MB"), "a cut edge goes through memory"),
      checkbox("show refusals", (checked) => {
        this.#showsRefusals = checked;
        app.refresh(app.around);
      }),
    );
    const panes = h("div.gk-panes", {}, ...this.canvases.map((canvas) => canvas.element));
    fill(this.element, panes, legend);
  }

  /** @returns {string} the name of the plan that is shown beside this one, or an empty string */
  get beside() {
    return this.#besideMenu.value;
  }

  /** @param {Listing} listing */
  steps(listing) {
    return [...listing.steps, ...this.app.overview.plan.steps];
  }

  /** @param {Step} step */
  hides(step) {
    return step.mark === "no" && !this.#showsRefusals;
  }

  /**
   * @param {Step[]} steps
   * @param {number} step
   */
  async load(steps, step) {
    const { app } = this;
    if (this.mode === "areas") return app.view(0);
    const view = await this.#viewWithOp(steps[step].subjects?.[0]);
    this.#lastLoaded = { view, planned: app.overview.planned };
    const otherPlan = this.beside ? await app.client.get("beside", this.beside) : null;
    return { ...view, otherPlan };
  }

  /**
   * @param {View} view
   * @param {Step[]} steps
   * @param {number} step
   */
  show(view, steps, step) {
    const { plan } = this.app.overview;
    this.#plan = plan;
    this.#step = step;
    this.#isLastStep = step === steps.length - 1;
    this.#finalAreaIndex = new Map();
    for (const [index, ops] of plan.areas.entries()) {
      for (const op of ops) this.#finalAreaIndex.set(op, index);
    }
    this.#updateTools();

    const [canvas, otherCanvas] = this.canvases;
    const [picture] = view.pictures;
    const { subjects = [] } = steps[step];
    otherCanvas.element.hidden = !view.otherPlan;
    canvas.show(picture);
    canvas.mark("subject", subjects);
    canvas.panTo(subjects[0]);
    canvas.title.textContent = view.otherPlan ? `This plan: ${plan.cost}` : "";
    if (this.mode === "areas") return;
    this.#paintStep(steps, step);
    if (view.otherPlan) this.#showOtherPlan(picture, view.otherPlan);
  }

  /**
   * @param {Step} step
   * @param {string[]} selection
   */
  cards(step, selection) {
    const { app } = this;
    if (this.#plan !== app.overview.plan) return []; // another is on its way
    const ops = selection.filter((name) => this.#finalAreaIndex.has(name));
    if (ops.length === 2) return [whyNotCard(app, ops[0], ops[1])];
    if (this.#isLastStep) return this.#areaCards(ops);
    if (step.subjects) return [decisionCard(app, step, this.#step)];
    return [h("section.gk-card.gk-hint", {}, step.sentence)];
  }

  keys() {
    const { app } = this;
    const [first, second] = app.selection;
    return {
      m() {
        if (second) app.act("edit", "merge", first, second);
      },
      c() {
        if (first) app.act("edit", "cut", first);
      },
    };
  }

  /**
   * Return a view that has `op`. One picture serves every step, unless it is partial and lacks the step's op.
   * @param {string | undefined} op
   */
  async #viewWithOp(op) {
    const { app } = this;
    const hasOp = (/** @type {View} */ view) => !op || view.pictures[0].nodes.some((node) => node.name === op);
    const usualView = await app.view(0);
    const last = this.#lastLoaded;
    const canKeepLast = last?.planned === app.overview.planned && !app.isViewCustomised;
    if (canKeepLast && hasOp(last.view)) return last.view;
    if (hasOp(usualView) || app.around) return usualView;
    return app.view(0, op);
  }

  #updateTools() {
    const { app, beside } = this;
    const checkboxes = Object.entries(app.overview.flags).map(([flag, checked]) =>
      checkbox(flag, (value) => app.act("flag", flag, value), { checked }),
    );
    fill(this.#flags, ...checkboxes);
    const plans = ["planned", ...app.overview.planners];
    const options = plans.map((name) => h("option", { value: name, selected: name === beside }, name));
    fill(this.#besideMenu, h("option", { value: "" }, "nothing"), ...options);
    this.#undo.disabled = !app.overview.can_undo;
    this.#redo.disabled = !app.overview.can_redo;
  }

  /**
   * Paint the areas as they stood after `step`, and the edge whose merge it refused, if it did.
   * @param {Step[]} steps
   * @param {number} step
   */
  #paintStep(steps, step) {
    const [canvas] = this.canvases;
    const areaOf = replayAreas([...this.#finalAreaIndex.keys()], steps.slice(0, step + 1));
    const isFinal = steps.slice(step + 1).every((later) => !later.changes?.length);
    paintAreas(canvas, areaOf, (area) => {
      const index = this.#finalAreaIndex.get(area.ops[0]) ?? 0;
      if (isFinal) return { colour: areaColour(index), label: `${index + 1}` };
      // An area takes the colour that it will end with, once it has begun to form.
      return { colour: area.ops.length > 1 ? areaColour(index) : "var(--gk-faint)", label: "" };
    });

    const { subjects = [], mark } = steps[step];
    const [producer, consumer] = subjects;
    for (const edge of canvas.all(".edge")) {
      const joinsSubjects = edge.dataset.from === producer && edge.dataset.to === consumer;
      edge.classList.toggle("refused", mark === "no" && joinsSubjects);
    }
  }

  /**
   * @param {Picture} picture
   * @param {OtherPlan} otherPlan
   */
  #showOtherPlan(picture, { areas, cost }) {
    const canvas = this.canvases[1];
    canvas.show(picture);
    canvas.title.textContent = `${this.beside}: ${cost}`;
    const indexOfArea = new Map(areas.map((area, index) => [area, index]));
    paintAreas(canvas, areasByOp(areas), (area) => {
      const index = indexOfArea.get(area) ?? 0;
      return { colour: areaColour(index), label: `${index + 1}` };
    });
  }

  /**
   * Return cards for the areas of the selected ops, or else for those that are drawn.
   * @param {string[]} selectedOps
   */
  #areaCards(selectedOps) {
    const names = selectedOps.length > 0 ? selectedOps : [...this.canvases[0].nodes.keys()];
    const allIndices = names.map((name) => this.#finalAreaIndex.get(name)).filter((index) => index !== undefined);
    const indices = [...new Set(allIndices)].sort((a, b) => a - b).slice(0, MAX_AREA_CARDS);
    /** @param {Record<string, AreaFacts>} facts */
    const cards = (facts) => indices.map((index) => this.#areaCard(index, facts[index], selectedOps[0]));
    const { facts } = this.app.overview.plan;
    if (facts) return cards(facts);
    return [placeholder(this.app.client.get("facts", indices).then(cards))];
  }

  /**
   * @param {number} index
   * @param {AreaFacts} area
   * @param {string | undefined} selectedOp
   */
  #areaCard(index, area, selectedOp) {
    const number = h("b.gk-area-number", { style: `--area:${areaColour(index)}` }, String(index + 1));
    const heading = h("h3", {}, number, h("span", {}, area.title));
    const card = h("section.gk-card.gk-area", {}, heading, factList(area.facts));
    if (selectedOp !== undefined && this.app.isLive) {
      const isReduction = this.canvases[0].nodes.get(selectedOp)?.role === "reduce";
      card.append(opActions(this.app, selectedOp, area, { isReduction }));
    }
    return card;
  }
}
