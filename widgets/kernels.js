// The Kernels tab: a kernel's ops beside its CUDA source. Selecting in either marks the other.

import { Canvas } from "./canvas.js";
import { fill, h, reveal } from "./dom.js";

export class KernelsPanel {
  showsNodeCard = false; // the source needs the room
  #code = h("div.gk-code");
  /** @type {[HTMLElement, string][]} each line, and the op that it comes from */
  #lines = [];

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.canvases = [new Canvas(app)];
    this.element = h("div.gk-panel", {}, h("div.gk-panes.gk-kernel", {}, this.canvases[0].element, this.#code));
  }

  /** @param {any} listing @param {number} step */
  load(listing, step) {
    return this.app.view(step);
  }

  /** @param {{picture: import("./canvas.js").Picture, launches: {heading: string, why: string, lines: string[][]}[]}} view */
  show({ picture, launches }) {
    this.canvases[0].show(picture);
    this.#lines = [];
    const sections = launches.map(({ heading, why, lines }) => {
      const rows = lines.map(([html, op]) => {
        // Pygments has escaped the source.
        const row = h(`div.gk-line.${op && "traced"}`, { innerHTML: html, onclick: () => op && this.app.select([op]) });
        this.#lines.push([row, op]);
        return row;
      });
      // The helpers come first in the file, and are folded away so that the kernel is what shows.
      const start = lines.findIndex(([html]) => html.includes("__global__"));
      const split = lines.slice(0, Math.max(start, 0)).findLastIndex(([html]) => !html) + 1;
      const helpers = split > 0 && h("details", {}, h("summary", {}, `${split} lines of helpers`), ...rows.slice(0, split));
      return h("section", {}, h("h4", {}, heading, h("small", {}, why)), helpers, ...rows.slice(split));
    });
    fill(this.#code, ...sections);
    this.#code.scrollTop = 0;
  }

  /** @param {string[]} names */
  selected(names) {
    const ops = names.map((name) => (this.#lines.some(([, op]) => op === name) ? name : name.replace(/^[^/]*\//, "")));
    const marked = this.#lines.filter(([row, op]) => row.classList.toggle("selected", ops.includes(op)));
    if (marked.length) reveal(this.#code, marked[0][0]);
  }

  cards() {
    return [];
  }
}
