// The list of a tab's steps, and the bar that moves through them. The list is virtual: only the rows in view exist.

/** @import { Step } from "./types.js" */

import { sign } from "./cards.js";
import { fill, h, iconButton } from "./dom.js";

const ROW_HEIGHT = 27; // pixels, as in explorer.css
const OVERSCAN_ABOVE = 10; // rows that exist though they are out of view
const OVERSCAN_BELOW = 30;

export class Stepper {
  /** @type {Step[]} */
  steps = [];
  current = 0;
  /** @type {number[]} the indices of the steps that are not hidden */
  #listed = [];
  /** @type {(number | string)[]} the same, with the heading of each group before its first step */
  #rows = [];
  #rowContainer = h("div.gk-rows");
  #slider = h("input", { type: "range", min: 0, ariaLabel: "Step" });
  #count = h("span.gk-count");
  #sentence = h("p.gk-sentence", { ariaLive: "polite" });
  list = h("nav.gk-steps", { onscroll: () => this.#renderRows() }, this.#rowContainer);

  /** @param {(step: number) => void} onChoose */
  constructor(onChoose) {
    this.onChoose = onChoose;
    this.#slider.oninput = () => onChoose(this.#listed[this.#slider.valueAsNumber]);
    this.bar = h(
      "footer.gk-bar",
      {},
      iconButton("«", "First step", () => this.move(-Infinity)),
      iconButton("‹", "Previous step", () => this.move(-1)),
      iconButton("›", "Next step", () => this.move(1)),
      iconButton("»", "Last step", () => this.move(Infinity)),
      this.#slider,
      this.#count,
      this.#sentence,
    );
    new ResizeObserver(() => this.#renderRows()).observe(this.list);
  }

  /**
   * Move through the listed steps, stopping at either end.
   * @param {number} distance
   */
  move(distance) {
    const wanted = this.#listed.indexOf(this.current) + distance;
    const position = Math.max(0, Math.min(wanted, this.#listed.length - 1));
    this.onChoose(this.#listed[position]);
  }

  /**
   * @param {Step[]} steps
   * @param {number} current which is listed even if it is hidden
   * @param {(step: Step) => boolean} isHidden
   */
  show(steps, current, isHidden) {
    this.steps = steps;
    this.current = current;
    this.#listed = [...steps.keys()].filter((index) => index === current || !isHidden(steps[index]));
    this.#rows = this.#rowsWithHeadings();
    this.#rowContainer.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.#scrollToCurrent();
    this.#renderRows();

    const position = this.#listed.indexOf(current);
    this.#slider.max = this.#listed.length - 1;
    this.#slider.value = position;
    this.#count.textContent = `${position + 1}/${this.#listed.length}`;
    this.#sentence.textContent = steps[current].sentence;
    this.#sentence.title = steps[current].sentence;
  }

  #rowsWithHeadings() {
    const rows = [];
    let previousGroup = null;
    for (const index of this.#listed) {
      const { group } = this.steps[index];
      if (group && group !== previousGroup) rows.push(group);
      previousGroup = group;
      rows.push(index);
    }
    return rows;
  }

  #scrollToCurrent() {
    const top = this.#rows.indexOf(this.current) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.list;
    const isInView = top >= scrollTop && top + ROW_HEIGHT <= scrollTop + clientHeight;
    if (!isInView) this.list.scrollTop = top - clientHeight / 3;
  }

  #renderRows() {
    const { scrollTop, clientHeight } = this.list;
    const start = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - OVERSCAN_ABOVE, 0);
    const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + OVERSCAN_BELOW;
    const rows = this.#rows.slice(start, end);
    const elements = rows.map((row) => (typeof row === "string" ? h("h4", {}, row) : this.#stepRow(row)));
    this.#rowContainer.style.paddingTop = `${start * ROW_HEIGHT}px`;
    fill(this.#rowContainer, ...elements);
  }

  /** @param {number} index */
  #stepRow(index) {
    const { label, sentence, mark, aside, time, dim = false } = this.steps[index];
    const row = h("div.gk-step", { title: sentence, onclick: () => this.onChoose(index) });
    row.classList.toggle("dim", dim);
    row.classList.toggle("current", index === this.current);
    if (mark) row.append(sign(mark));
    row.append(h("span.gk-label", {}, label), h("span.gk-aside", {}, aside));
    if (time) row.append(h("span.gk-aside.gk-took", {}, time));
    return row;
  }
}
