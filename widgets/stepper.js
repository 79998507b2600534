// The list of a tab's steps, and the bar that moves through them. Only the rows in sight exist.

import { fill, h, iconButton } from "./dom.js";

/** @typedef {import("./types.js").Step} Step */

export const SIGNS = { yes: "✓", no: "✗", note: "!", end: "•" };
const ROW = 27; // pixels

export class Stepper {
  /** @type {Step[]} */
  steps = [];
  current = 0;
  /** @type {number[]} the steps that are not hidden */
  #shown = [];
  /** @type {(number | string)[]} those, with the headings of their groups */
  #rows = [];
  #window = h("div.gk-rows");
  #count = h("span.gk-count");
  #sentence = h("p.gk-sentence", { ariaLive: "polite" });
  list = h("nav.gk-steps", { onscroll: () => this.#paint() }, this.#window);

  /** @param {(step: number) => void} choose */
  constructor(choose) {
    this.choose = choose;
    this.slider = h("input", { type: "range", min: 0, ariaLabel: "Step" });
    this.slider.oninput = () => choose(this.#shown[this.slider.valueAsNumber]);
    this.bar = h(
      "footer.gk-bar",
      {},
      iconButton("«", "First step", () => this.move(-Infinity)),
      iconButton("‹", "Previous step", () => this.move(-1)),
      iconButton("›", "Next step", () => this.move(1)),
      iconButton("»", "Last step", () => this.move(Infinity)),
      this.slider,
      this.#count,
      this.#sentence,
    );
    new ResizeObserver(() => this.#paint()).observe(this.list);
  }

  /** @param {number} by */
  move(by) {
    this.choose(this.#shown[Math.max(0, Math.min(this.#shown.indexOf(this.current) + by, this.#shown.length - 1))]);
  }

  /** @param {Step[]} steps @param {number} current @param {(step: Step) => boolean} isHidden */
  show(steps, current, isHidden) {
    [this.steps, this.current] = [steps, current];
    this.#shown = [...steps.keys()].filter((index) => index === current || !isHidden(steps[index]));
    this.#rows = this.#shown.flatMap((index, at) => {
      const { group } = steps[index];
      return group && group !== steps[this.#shown[at - 1]]?.group ? [group, index] : [index];
    });
    this.#window.style.height = `${this.#rows.length * ROW}px`;
    const top = this.#rows.indexOf(current) * ROW;
    const { scrollTop, clientHeight } = this.list;
    if (top < scrollTop || top + ROW > scrollTop + clientHeight) this.list.scrollTop = top - clientHeight / 3;
    this.#paint();
    Object.assign(this.slider, { max: this.#shown.length - 1, value: this.#shown.indexOf(current) });
    fill(this.#count, `${this.#shown.indexOf(current) + 1}/${this.#shown.length}`);
    this.#sentence.title = steps[current].sentence;
    fill(this.#sentence, steps[current].sentence);
  }

  #paint() {
    const first = Math.max(Math.floor(this.list.scrollTop / ROW) - 10, 0);
    const rows = this.#rows.slice(first, first + this.list.clientHeight / ROW + 40);
    this.#window.style.paddingTop = `${first * ROW}px`;
    fill(this.#window, ...rows.map((row) => (typeof row === "string" ? h("h4", {}, row) : this.#row(row))));
  }

  /** @param {number} index */
  #row(index) {
    const { label, sentence, mark, aside, time, dim } = this.steps[index];
    return h(
      `div.gk-step.${dim ? "dim" : ""}.${index === this.current ? "current" : ""}`,
      { title: sentence, onclick: () => this.choose(index) },
      mark && h(`span.gk-sign.${mark}`, {}, SIGNS[mark]),
      h("span.gk-label", {}, label),
      h("span.gk-aside", {}, aside),
      time && h("span.gk-aside.gk-took", {}, time),
    );
  }
}
