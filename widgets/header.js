// The top bar: which graph, which planner, what the plan costs, and the menus that open and export.

/** @import { App } from "./app.js" */

import { button, dropdown, fill, h, menu } from "./dom.js";
import { download, upload } from "./files.js";
import { helpSheet } from "./help.js";

const PICTURE_FORMATS = ["svg", "png", "pdf", "dot"];

export class Header {
  help = menu("?", helpSheet());
  #choices = h("span.gk-choices");
  #summary = h("span.gk-summary");
  #failure = h("div.gk-failure", { role: "alert" });

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.help.firstChild.ariaLabel = "Legend and keys";
    const fileMenus = app.isLive ? [this.#openMenu(), this.#exportMenu()] : [];
    const controls = h("div.gk-header", {}, this.#choices, this.#summary, app.search.element, ...fileMenus, this.help);
    this.element = h("header", {}, controls, this.#failure);
  }

  /** Show the plan's cost, and the planner's failure if there was one. */
  updateSummary() {
    const { summary, failure } = this.app.overview;
    this.#summary.textContent = summary;
    this.#summary.title = summary;
    this.#failure.textContent = failure ? `⚠ ${failure}` : "";
  }

  /** Show the present graph and planner. */
  updateMenus() {
    const { app } = this;
    const { name, graphs, planner } = app.overview;
    if (!app.isLive) {
      fill(this.#choices, h("b", {}, `${name} · ${planner}`));
      return;
    }
    const planners = [...app.overview.planners, ...app.overview.own_planners];
    // A menu also lists the present graph or planner when Python could not open that by its name.
    const graphMenu = dropdown("Graph", graphs, name, (choice) => {
      if (graphs.includes(choice)) app.act("graph", choice);
    });
    const plannerMenu = dropdown("Planner", planners, planner, (choice) => {
      if (planners.includes(choice)) app.act("planner", choice);
    });
    fill(this.#choices, graphMenu, plannerMenu);
  }

  #openMenu() {
    const { app } = this;
    const pathInput = textInput("Path", "A file or a dump folder, where Python runs");
    const sizesInput = textInput("Sizes", "For ONNX, sizes such as batch=8");
    const openButton = button("Open this path", () => {
      const path = pathInput.value.trim();
      if (path) app.act("open", path, sizesInput.value);
    });
    pathInput.onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter") openButton.click();
    };
    const uploadButton = button("Choose a file on this computer…", () => upload(app, "upload", sizesInput.value));
    return menu("Open", pathInput, sizesInput, openButton, uploadButton);
  }

  #exportMenu() {
    const { app } = this;
    /** @param {string} format */
    function save(format) {
      download(app, "export", format, { ...app.viewOptions(), beside: app.split.beside });
    }
    const pictures = PICTURE_FORMATS.map((format) =>
      button(`The picture as ${format.toUpperCase()}`, () => save(format)),
    );
    const page = button("Everything, as one HTML page", () => save("html"));
    return menu("Export", ...pictures, page);
  }
}

/**
 * @param {string} ariaLabel
 * @param {string} placeholder
 */
function textInput(ariaLabel, placeholder) {
  return h("input", { type: "text", ariaLabel, placeholder });
}
