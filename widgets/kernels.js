// The Kernels tab: a kernel's ops beside its CUDA source. Selecting in either marks the other.

import { Canvas } from "./canvas.js";
import { sourceLine } from "./cards.js";
import { button, fill, h, reveal } from "./dom.js";
import { download } from "./files.js";
import { Panel } from "./panel.js";

/** @typedef {{heading: string, words: string, lines: string[][]}} Launch */

export class KernelsPanel extends Panel {
  showsNodeCard = false; // the source needs the room
  #code = h("div.gk-code");
  #origin = h("div.gk-legend.gk-origin");
  /** @type {[HTMLElement, string][]} each line, and the op that it comes from */
  #lines = [];
  #step = 0;

  /** @param {import("./app.js").App} app */
  constructor(app) {
    super(app);
    this.canvases = [new Canvas(app)];
    const save = () => app.attempt(async () => download(await app.client.ask("script", this.#step)));
    fill(this.tools, app.isLive && button("Save as a CuPy script", save));
    fill(this.element, h("div.gk-panes.gk-kernel", {}, this.canvases[0].element, this.#code), this.#origin);
  }

  /** @param {import("./types.js").View} view @param {import("./types.js").Step[]} steps @param {number} step */
  show(view, steps, step) {
    super.show(view, steps, step);
    [this.#lines, this.#step] = [[], step];
    /** @type {Launch[]} */
    const launches = view.launches;
    fill(this.#code, ...launches.map((launch) => this.#section(launch)));
    this.#code.scrollTop = 0;
    const places = this.#code.querySelectorAll(".gk-resources");
    if (!this.app.isLive || !places.length) return;
    // NVRTC takes a moment, so it is not asked about kernels that the user only steps over.
    setTimeout(async () => {
      const figures = places[0].isConnected ? await this.app.client.get("resources", step).catch(() => []) : [];
      for (const [index, text] of figures.entries()) fill(places[index], ` · ${text}`);
    }, 300);
  }

  /** @param {Launch} launch */
  #section({ heading, words, lines }) {
    const rows = lines.map(([html, op]) => {
      // Pygments has escaped the source.
      const row = h(`div.gk-line.${op && "traced"}`, { innerHTML: html, onclick: () => op && this.app.select([op]) });
      this.#lines.push([row, op]);
      return row;
    });
    // The helpers come first in the file, and are folded away so that the kernel is what shows.
    const start = lines.findIndex(([html]) => html.includes("__global__"));
    const split = lines.slice(0, Math.max(start, 0)).findLastIndex(([html]) => !html) + 1;
    const helpers =
      split > 0 && h("details", {}, h("summary", {}, `${split} lines of helpers`), ...rows.slice(0, split));
    const title = h("h4", {}, heading, lines.length > 0 && h("span.gk-resources"), h("small", {}, words));
    return h("section", {}, title, h("div.gk-listing", {}, helpers, ...rows.slice(split)));
  }

  /** @param {import("./types.js").Step} _step @param {string[]} selection */
  cards(_step, selection) {
    const ops = selection.map((name) =>
      this.#lines.some(([, op]) => op === name) ? name : name.replace(/^[^/]*\//, ""),
    );
    const marked = this.#lines.filter(([row, op]) => row.classList.toggle("selected", ops.includes(op)));
    if (marked.length) reveal(this.#code, marked[0][0]);
    const node = this.canvases[0].nodes.get(selection[0]);
    fill(
      this.#origin,
      node ? h("b.gk-name", {}, node.title) : "Click an op to mark its lines, or a line to find its op.",
      sourceLine(node?.source),
    );
    return [];
  }
}
