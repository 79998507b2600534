// The list of a tab's steps, and the bar that moves through them.

import { fill, h, iconButton, reveal } from "./dom.js";

/**
 * @typedef {object} Step
 * @property {string} label
 * @property {string} sentence
 * @property {"yes" | "no" | "note" | "end" | ""} mark
 * @property {string} [group]
 * @property {string} [aside]
 * @property {string} [heading]
 * @property {string} [override]
 * @property {boolean} [dim]
 * @property {string[]} [log]
 * @property {string[]} [subjects]
 * @property {[string, string, boolean, string][]} [checks]
 * @property {[string, string[]][]} [changes]
 */

export const SIGNS = { yes: "✓", no: "✗", note: "!", end: "•" };

export class Stepper {
  /** @type {Step[]} */
  steps = [];
  current = 0;
  list = h("nav.gk-steps");
  /** @type {HTMLElement[]} */
  #rows = [];
  #count = h("span.gk-count");
  #sentence = h("p.gk-sentence", { ariaLive: "polite" });

  /** @param {(step: number) => void} choose */
  constructor(choose) {
    /** @param {number} step */
    this.go = (step) => choose(Math.max(0, Math.min(step, this.steps.length - 1)));
    this.slider = h("input", { type: "range", min: 0, ariaLabel: "Step" });
    this.slider.oninput = () => this.go(this.slider.valueAsNumber);
    this.bar = h(
      "footer.gk-bar",
      {},
      iconButton("«", "First step", () => this.go(0)),
      iconButton("‹", "Previous step", () => this.go(this.current - 1)),
      iconButton("›", "Next step", () => this.go(this.current + 1)),
      iconButton("»", "Last step", () => this.go(Infinity)),
      this.slider,
      this.#count,
      this.#sentence,
    );
  }

  /** @param {Step[]} steps @param {number} current */
  show(steps, current) {
    if (steps !== this.steps) this.#build(steps);
    this.#rows[this.current]?.classList.remove("current");
    this.#rows[current].classList.add("current");
    reveal(this.list, this.#rows[current]);
    this.current = this.slider.value = current;
    fill(this.#count, `${current + 1}/${steps.length}`);
    fill(this.#sentence, (this.#sentence.title = steps[current].sentence));
  }

  /** @param {Step[]} steps */
  #build(steps) {
    this.steps = steps;
    this.slider.max = steps.length - 1;
    this.list.replaceChildren();
    this.#rows = steps.map((step, index) => {
      if (step.group !== steps[index - 1]?.group) this.list.append(h("h4", {}, step.group));
      const row = h(
        `button.gk-step.${step.dim ? "dim" : ""}`,
        { title: step.sentence, tabIndex: -1, onclick: () => this.go(index) },
        step.mark && h(`span.gk-sign.${step.mark}`, {}, SIGNS[step.mark]),
        h("span.gk-label", {}, step.label),
        h("span.gk-aside", {}, step.aside),
      );
      return this.list.appendChild(row);
    });
  }
}
