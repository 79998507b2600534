// The entry point that anywidget calls for each view of an Explorer.

import { App } from "./app.js";

/** @param {{model: any, el: HTMLElement}} view */
function render({ model, el }) {
  const app = new App(model);
  model.on("msg:custom", (/** @type {any} */ reply) => app.client.receive(reply));
  for (const trait of ["tab", "_steps", "_overview"]) model.on(`change:${trait}`, () => app.refresh());
  model.on("change:selection", () => app.inspect());
  model.on("change:_timings", () => app.showTimings());
  el.append(app.element);
  app.refresh();
}

export default { render };
