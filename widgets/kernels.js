// The Kernels tab: a kernel's ops beside its CUDA source. Selecting in either marks the other.

/** @import { App } from "./app.js" */
/** @import { Launch, Step, View } from "./types.js" */

import { Canvas } from "./canvas.js";
import { sourceLine } from "./cards.js";
import { button, fill, h, scrollIntoView } from "./dom.js";
import { download } from "./files.js";
import { Panel } from "./panel.js";

// NVRTC takes a moment, so it is not asked about a kernel that the user leaves sooner than this.
const RESOURCES_DELAY_MILLISECONDS = 300;

export class KernelsPanel extends Panel {
  showsNodeCard = false; // the source needs the room
  #code = h("div.gk-code");
  #origin = h("div.gk-legend.gk-origin");
  /** @type {{element: HTMLElement, op: string}[]} the lines of source that come from an op */
  #opLines = [];
  #step = 0;

  /** @param {App} app */
  constructor(app) {
    super(app);
    this.canvases = [new Canvas(app)];
    if (app.isLive) this.tools.append(button("Save as a CuPy script", () => download(app, "script", this.#step)));
    fill(this.element, h("div.gk-panes.gk-kernel", {}, this.canvases[0].element, this.#code), this.#origin);
  }

  /**
   * @param {View} view
   * @param {Step[]} steps
   * @param {number} step
   */
  show(view, steps, step) {
    super.show(view, steps, step);
    this.#step = step;
    this.#opLines = [];
    /** @type {Launch[]} */
    const launches = view.launches;
    fill(this.#code, ...launches.map((launch) => this.#launchSection(launch)));
    this.#code.scrollTop = 0;
    const slots = this.#code.querySelectorAll(".gk-resources");
    if (this.app.isLive && slots.length > 0) {
      setTimeout(() => this.#showResources(step, slots), RESOURCES_DELAY_MILLISECONDS);
    }
  }

  /**
   * This tab has no cards. It marks the selected op's lines, and shows where the op was written.
   * @param {Step} _step
   * @param {string[]} selection
   */
  cards(_step, selection) {
    const { nodes } = this.canvases[0];
    const names = selection.map((name) => nodes.get(name)?.local_name ?? name);
    for (const { element, op } of this.#opLines) element.classList.toggle("selected", names.includes(op));
    const firstSelected = this.#opLines.find(({ op }) => names.includes(op));
    if (firstSelected) scrollIntoView(this.#code, firstSelected.element);

    const node = nodes.get(selection[0]);
    if (node) fill(this.#origin, h("b.gk-name", {}, node.title), sourceLine(node.source));
    else fill(this.#origin, "Click an op to mark its lines, or a line to find its op.");
    return [];
  }

  /**
   * @param {number} step
   * @param {HTMLElement[]} slots one for each generated launch
   */
  async #showResources(step, slots) {
    if (!slots[0].isConnected) return; // the user has moved on
    const descriptions = await this.app.client.get("resources", step).catch(() => []);
    for (const [index, description] of descriptions.entries()) fill(slots[index], ` · ${description}`);
  }

  /** @param {Launch} launch */
  #launchSection({ heading, description, lines, helper_lines: helperCount }) {
    const rows = lines.map(([html, op]) => this.#sourceRow(html, op));
    const listing = h("div.gk-listing");
    if (helperCount > 0) {
      // The helpers come first in the file, and are collapsed so that the kernel is what shows.
      const summary = h("summary", {}, `${helperCount} lines of helpers`);
      listing.append(h("details", {}, summary, ...rows.slice(0, helperCount)));
    }
    listing.append(...rows.slice(helperCount));
    const resourcesSlot = lines.length > 0 && h("span.gk-resources");
    return h("section", {}, h("h4", {}, heading, resourcesSlot, h("small", {}, description)), listing);
  }

  /**
   * @param {string} html in which Pygments has escaped the source
   * @param {string} op empty if the line comes from no op
   */
  #sourceRow(html, op) {
    const element = h("div.gk-line", { innerHTML: html });
    if (op) {
      element.classList.add("traced");
      element.onclick = () => this.app.select([op]);
      this.#opLines.push({ element, op });
    }
    return element;
  }
}
