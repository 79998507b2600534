// Finding nodes by op, name, shape or dtype. Every word must match.

import { fill, h } from "./dom.js";

export class Search {
  input = h("input", {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search",
    title: "By op, name, shape or dtype",
  });
  #count = h("span.gk-found", { ariaLive: "polite" });
  element = h("span.gk-search", {}, this.input, this.#count);

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.input.oninput = () => this.mark();
    this.input.onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter") app.attempt(() => this.#next(event.shiftKey ? -1 : 1));
    };
  }

  /** @returns {string[]} */
  get #terms() {
    return this.input.value.toLowerCase().replaceAll(", ", ",").split(" ").filter(Boolean);
  }

  /** Mark the matches that are drawn. */
  mark() {
    const terms = this.#terms;
    const canvases = this.app.panel.inSight;
    const nodes = terms.length ? canvases.flatMap((canvas) => [...canvas.nodes.values()]) : [];
    const found = [
      ...new Set(
        nodes.filter(({ words }) => terms.every((term) => words.toLowerCase().includes(term))).map(({ name }) => name),
      ),
    ];
    for (const canvas of canvases) canvas.mark("found", found);
    fill(
      this.#count,
      terms.length > 0 && `${found.length}${canvases.some((canvas) => canvas.isPartial) ? " here" : ""}`,
    );
    return found;
  }

  /** @param {number} way */
  async #next(way) {
    const { app } = this;
    const drawn = this.mark();
    const asks = app.isLive && app.tab !== "timing" && this.#terms.length && !app.panel.mode;
    /** @type {string[]} */
    const found = asks
      ? await app.client.get("search", app.tab, app.tab === "split" ? 0 : app.step, app.panel.look(), this.#terms)
      : drawn;
    if (!found.length) return;
    const from = found.indexOf(app.selection[0]);
    const at = from < 0 ? (way < 0 ? found.length - 1 : 0) : (from + way + found.length) % found.length;
    await app.goTo(found[at]);
    fill(this.#count, `${at + 1}/${found.length}`);
  }
}
