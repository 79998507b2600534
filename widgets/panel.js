// What every tab's panel does, unless it says otherwise.

import { h } from "./dom.js";

export class Panel {
  /** @type {import("./canvas.js").Canvas[]} */
  canvases = [];
  element = h("div.gk-panel");
  tools = h("div.gk-toolbar"); // beside the tabs
  mode = "";
  showsNodeCard = true;

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
  }

  /** The canvases that can be seen. */
  get inSight() {
    return this.canvases.filter((canvas) => canvas.picture && canvas.element.offsetParent);
  }

  /** @returns {import("./types.js").Look} */
  look() {
    return this.mode ? { mode: this.mode } : {};
  }

  /** @param {string} mode */
  setMode(mode) {
    this.mode = this.element.dataset.mode = mode;
    this.app.refresh();
  }

  /** @param {import("./types.js").Listing} listing */
  steps(listing) {
    return listing.steps;
  }

  /** @param {import("./types.js").Step} _step */
  hides(_step) {
    return false;
  }

  /** @param {import("./types.js").Step[]} _steps @param {number} step @returns {Promise<import("./types.js").View>} */
  load(_steps, step) {
    return this.app.view(step);
  }

  /** @param {import("./types.js").View} view @param {import("./types.js").Step[]} _steps @param {number} _step */
  show(view, _steps, _step) {
    for (const [index, picture] of view.pictures.entries()) this.canvases[index].show(picture);
  }

  /** For the inspector. @param {import("./types.js").Step} _step @param {string[]} _selection @returns {import("./dom.js").Child[]} */
  cards(_step, _selection) {
    return [];
  }

  /** Keys of its own. @returns {Record<string, () => void>} */
  keys() {
    return {};
  }
}
