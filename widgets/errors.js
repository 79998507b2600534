// The banner that says why something was refused.

/** @import { App } from "./app.js" */
/** @import { Refusal } from "./types.js" */

import { button, fill, h, iconButton } from "./dom.js";

// A first word with a digit or punctuation in it may be a name or a path, which must keep its case.
const FIRST_LETTER_OF_PLAIN_WORD = /^[a-z](?=[a-z]* )/;

export class ErrorBanner {
  element = h("div.gk-error", { role: "alert" });

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  /**
   * Show a message. A refused edit also lights up its cycle, and offers the merge that would be legal.
   * @param {Refusal} refusal
   */
  show({ message, cycle = [], larger = [] }) {
    this.#markCycle(cycle);
    const sentence = message.replace(FIRST_LETTER_OF_PLAIN_WORD, (letter) => letter.toUpperCase());
    const offer = larger.length > 0 && button("Merge those", () => this.app.act("edit", "merge", ...larger));
    const dismiss = iconButton("×", "Dismiss", () => this.clear());
    fill(this.element, h("span", {}, sentence), offer, dismiss);
  }

  clear() {
    this.#markCycle([]);
    fill(this.element);
  }

  /** @param {string[]} names */
  #markCycle(names) {
    for (const canvas of this.app.split.canvases) canvas.mark("fault", names);
  }
}
