// The legend and the list of keys.

import { factList } from "./cards.js";
import { h } from "./dom.js";

const SHAPES = [
  ["Grey pill", "a parameter, or the return"],
  ["Rounded box", "an elementwise op, or a view"],
  ["Funnel", "a reduction"],
  ["Heavy box", "a library call"],
  ["Side bars", "a call"],
  ["Hexagon", "If, While or Case"],
  ["Dashed box", "a host op, an unknown op, or one yet to expand"],
  ["(Brackets)", "constants and weights that an op reads"],
  ["Dashed edge", "an order, with no value"],
  ["Dotted edge", "replaced by a recomputed copy"],
  ["▸ ▾", "expand or collapse a kernel or a function"],
  ["⋯", "neighbours that are not drawn"],
];

const KEYS = [
  ["← → Home End", "step"],
  ["1 to 5", "go to a tab"],
  ["Click, Shift-click", "select an op, and a second"],
  ["Escape", "clear the selection"],
  ["Drag, wheel", "pan"],
  ["Ctrl-wheel, + −", "zoom"],
  ["f", "fit the picture"],
  ["/ then Enter", "search, and go to the next match"],
  ["n", "next change, in Passes"],
  ["m, c", "merge or cut at the selection, in Split"],
  ["z, Shift-z", "undo, redo"],
  ["?", "this sheet"],
];

export function helpSheet() {
  const legend = h("div", {}, h("h4", {}, "Legend"), factList(SHAPES));
  const keys = h("div", {}, h("h4", {}, "Mouse and keys"), factList(KEYS));
  return h("div.gk-help", {}, legend, keys);
}
