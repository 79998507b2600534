// Finding nodes by op, name, shape or dtype. Every term must match.

/** @import { App } from "./app.js" */

import { h } from "./dom.js";

export class Search {
  input = h("input", {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search",
    title: "By op, name, shape or dtype",
  });
  #count = h("span.gk-found", { ariaLive: "polite" });
  element = h("span.gk-search", {}, this.input, this.#count);

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.input.oninput = () => this.mark();
    this.input.onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter") app.attempt(() => this.#goToNextMatch({ backwards: event.shiftKey }));
    };
  }

  /** Mark and count the matches that are drawn, and return their names. */
  mark() {
    const canvases = this.app.panel.visibleCanvases;
    const matches = this.#drawnMatches();
    for (const canvas of canvases) canvas.mark("found", matches);
    const mayBeMore = canvases.some((canvas) => canvas.isPartial);
    if (this.#terms.length === 0) this.#count.textContent = "";
    else this.#count.textContent = mayBeMore ? `${matches.length} here` : `${matches.length}`;
    return matches;
  }

  /** @returns {string[]} the query's words, in which a shape such as "[8, 16]" is one */
  get #terms() {
    const query = this.input.value.toLowerCase().replaceAll(", ", ",");
    return query.split(" ").filter((/** @type {string} */ term) => term !== "");
  }

  /** @returns {string[]} */
  #drawnMatches() {
    const terms = this.#terms;
    if (terms.length === 0) return [];
    const names = new Set();
    for (const canvas of this.app.panel.visibleCanvases) {
      for (const node of canvas.nodes.values()) {
        const text = node.words.toLowerCase();
        if (terms.every((term) => text.includes(term))) names.add(node.name);
      }
    }
    return [...names];
  }

  /** @param {{backwards: boolean}} options */
  async #goToNextMatch({ backwards }) {
    const { app } = this;
    let matches = this.mark();
    const canSearchWholeGraph = app.isLive && app.tab !== "timing" && app.panel.mode === "";
    if (canSearchWholeGraph && this.#terms.length > 0) {
      const step = app.tab === "split" ? 0 : app.step; // the split's steps share one graph
      matches = await app.client.get("search", app.tab, step, app.panel.viewOptions(), this.#terms);
    }
    if (matches.length === 0) return;
    const current = matches.indexOf(app.selection[0]); // -1 if the selection is no match
    const last = matches.length - 1;
    const previous = current > 0 ? current - 1 : last;
    const next = current < last ? current + 1 : 0;
    const index = backwards ? previous : next;
    await app.goTo(matches[index]);
    this.#count.textContent = `${index + 1}/${matches.length}`;
  }
}
