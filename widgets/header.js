// The top bar: which graph, which planner, what it comes to, and the ways in and out.

import { button, fill, h, menu, picker } from "./dom.js";
import { chooseFile, download } from "./files.js";
import { helpSheet } from "./help.js";

export class Header {
  #choices = h("span.gk-choices");
  #summary = h("span.gk-summary");
  #failure = h("div.gk-failure", { role: "alert" });
  help = menu("?", helpSheet());

  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.help.firstChild.ariaLabel = "Legend and keys";
    const live = app.isLive ? [this.#openMenu(), this.#exportMenu()] : [];
    const controls = h("div.gk-header", {}, this.#choices, this.#summary, app.search.element, ...live, this.help);
    this.element = h("header", {}, controls, this.#failure);
  }

  /** @param {boolean} isEdit which changes only the summary */
  update(isEdit) {
    const { app } = this;
    const { name, graphs, planner, summary, failure } = app.overview;
    const planners = [...app.overview.planners, ...app.overview.own_planners];
    fill(this.#summary, summary);
    this.#summary.title = summary;
    fill(this.#failure, failure && `⚠ ${failure}`);
    if (!app.isLive) fill(this.#choices, h("b", {}, `${name} · ${planner}`));
    if (isEdit || !app.isLive) return;
    fill(
      this.#choices,
      picker("Graph", graphs, name, (choice) => graphs.includes(choice) && app.act("graph", choice)),
      picker("Planner", planners, planner, (choice) => planners.includes(choice) && app.act("planner", choice)),
    );
  }

  #openMenu() {
    const { app } = this;
    const path = h("input", {
      type: "text",
      ariaLabel: "Path",
      placeholder: "A file or a dump folder, where Python runs",
    });
    const sizes = h("input", { type: "text", ariaLabel: "Sizes", placeholder: "For ONNX, sizes such as batch=8" });
    const open = button("Open this path", () => path.value.trim() && app.act("open", path.value.trim(), sizes.value));
    path.onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter") open.click();
    };
    const upload = () =>
      app.attempt(() => chooseFile().then((file) => file && app.client.ask("upload", ...file, sizes.value)));
    return menu("Open", path, sizes, open, button("Choose a file on this computer…", upload));
  }

  #exportMenu() {
    const { app } = this;
    /** @param {string} format */
    const save = (format) => () =>
      app.attempt(async () =>
        download(await app.client.ask("export", format, { ...app.look(), beside: app.split.beside })),
      );
    const pictures = ["svg", "png", "pdf", "dot"].map((format) =>
      button(`The picture as ${format.toUpperCase()}`, save(format)),
    );
    return menu("Export", ...pictures, button("Everything, as one HTML page", save("html")));
  }
}
