// The keyboard. help.js lists these keys for the user.

/** @import { App } from "./app.js" */

/** How many steps each key moves by. */
const STEP_KEYS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -Infinity, End: Infinity };

/**
 * Act on a key, unless it belongs to a text field, a menu or the browser.
 * @param {App} app
 * @param {KeyboardEvent} event
 */
export function handleKey(app, event) {
  const isTyping = /** @type {Element} */ (event.target).matches("select, input:not([type=checkbox])");
  const isUndoOrRedo = event.key.toLowerCase() === "z";
  const isBrowserShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && !isUndoOrRedo);
  if (isTyping || isBrowserShortcut) return;

  const actions = keyActions(app, event);
  if (!Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  event.stopPropagation();
  app.takeFocus();
  actions[event.key]();
}

/**
 * @param {App} app
 * @param {KeyboardEvent} event
 */
function keyActions(app, event) {
  const [canvas] = app.panel.visibleCanvases;
  const { help } = app.header;
  /** @type {Record<string, () => unknown>} */
  const actions = {
    Escape() {
      if (help.open) help.open = false;
      else app.select([]);
    },
    f: () => canvas?.fit(),
    "+": () => canvas?.zoomIn(),
    "-": () => canvas?.zoomOut(),
    "/": () => app.search.input.focus(),
    "?": () => help.toggleAttribute("open"),
    z: () => app.act(event.shiftKey ? "redo" : "undo"),
    Z: () => app.act("redo"),
    ...app.panel.keys(),
  };
  for (const [index, tab] of app.overview.tabs.entries()) {
    actions[index + 1] = () => app.setTab(tab);
  }
  if (app.tab !== "timing") {
    for (const [key, distance] of Object.entries(STEP_KEYS)) {
      actions[key] = () => app.stepper.move(distance);
    }
  }
  return actions;
}
