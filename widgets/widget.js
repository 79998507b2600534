// The bundle's entry point. anywidget calls `render` for each view of an Explorer.

import { App } from "./app.js";

/** @param {{model: import("./types.js").Model, el: HTMLElement}} view */
function render({ model, el }) {
  el.append(new App(model).element);
}

export { openSavedPage } from "./page.js";
export default { render };
