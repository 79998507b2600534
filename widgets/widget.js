// The entry point that anywidget calls for each view of an Explorer.

import { App } from "./app.js";

/** @param {{model: import("./types.js").Model, el: HTMLElement}} view */
function render({ model, el }) {
  el.append(new App(model).element);
}

export default { render };
