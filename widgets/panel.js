// What every tab's panel does, unless it says otherwise.

/** @import { App } from "./app.js" */
/** @import { Canvas } from "./canvas.js" */
/** @import { Child } from "./dom.js" */
/** @import { Listing, Step, View, ViewOptions } from "./types.js" */

import { h } from "./dom.js";

/** To show a step, the app calls `steps`, `load`, `show` and `cards`, in that order. */
export class Panel {
  /** @type {Canvas[]} */
  canvases = [];
  element = h("div.gk-panel");
  tools = h("div.gk-toolbar"); // beside the tabs
  mode = ""; // empty for the tab's default view
  showsNodeCard = true;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  get visibleCanvases() {
    return this.canvases.filter((canvas) => canvas.picture && canvas.element.offsetParent);
  }

  /** @returns {ViewOptions} a new object, with the options that this panel's controls set */
  viewOptions() {
    return this.mode ? { mode: this.mode } : {};
  }

  /** @param {string} mode */
  setMode(mode) {
    this.mode = mode;
    this.element.dataset.mode = mode;
    this.app.refresh();
  }

  /**
   * Return the steps to list.
   * @param {Listing} listing
   */
  steps(listing) {
    return listing.steps;
  }

  /**
   * Whether a step is filtered out of the list.
   * @param {Step} _step
   */
  hides(_step) {
    return false;
  }

  /**
   * Fetch what `show` needs.
   * @param {Step[]} _steps
   * @param {number} step
   * @returns {Promise<View>}
   */
  load(_steps, step) {
    return this.app.view(step);
  }

  /**
   * @param {View} view
   * @param {Step[]} _steps
   * @param {number} _step
   */
  show(view, _steps, _step) {
    for (const [index, picture] of view.pictures.entries()) this.canvases[index].show(picture);
  }

  /**
   * Return the inspector's cards. It is also called whenever the selection changes.
   * @param {Step} _step
   * @param {string[]} _selection
   * @returns {Child[]}
   */
  cards(_step, _selection) {
    return [];
  }

  /** @returns {Record<string, () => void>} the actions of this panel's own keys */
  keys() {
    return {};
  }
}
