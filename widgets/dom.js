// Building elements. Strings become text nodes, so a name from a file is never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @param {string} spec a tag and its classes, such as "button.gk-tab"
 * @param {Record<string, any>} properties
 * @param {...Child} children
 * @returns {any}
 */
export function h(spec, properties = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  fill(element, ...children);
  return Object.assign(element, properties);
}

/** The same, in SVG. @param {string} tag @param {Record<string, any>} attributes @param {...Child} children */
export function s(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== null && child !== undefined));
}

/** @param {string} label @param {string} title @param {() => void} onclick */
export function iconButton(label, title, onclick) {
  return h("button.gk-icon", { title, ariaLabel: title, onclick }, label);
}

/** @param {string} label @param {() => void} onclick */
export function button(label, onclick, css = "gk-button") {
  return h(`button.${css}`, { onclick }, label);
}

/** @param {string} label @param {(checked: boolean) => void} change */
export function checkbox(label, change, checked = false) {
  const input = h("input", { type: "checkbox", checked, onchange: () => change(input.checked) });
  return h("label.gk-switch", {}, input, label);
}

/** @param {string} title @param {string[]} choices @param {string} chosen @param {(choice: string) => void} choose */
export function picker(title, choices, chosen, choose) {
  const options = choices.includes(chosen) ? choices : [chosen, ...choices];
  const select = h("select", { title, ariaLabel: title }, ...options.map((value) => h("option", { value }, value)));
  select.value = chosen;
  select.onchange = () => choose(select.value);
  return select;
}

/** Buttons of which one is pressed. @param {Record<string, string>} labels by value @param {(value: string) => void} choose */
export function segments(labels, choose) {
  const buttons = Object.entries(labels).map(([value, label], index) =>
    h("button", { ariaPressed: index === 0, onclick: () => press(index, value) }, label),
  );
  /** @param {number} index @param {string} value */
  function press(index, value) {
    for (const [at, one] of buttons.entries()) one.ariaPressed = at === index;
    choose(value);
  }
  return h("div.gk-segments", {}, ...buttons);
}

/** A button that opens a small sheet, which closes when the focus leaves it. @param {string} label @param {...Child} items */
export function menu(label, ...items) {
  const sheet = h("div.gk-sheet", { tabIndex: -1 }, ...items);
  const details = h("details.gk-menu", {}, h("summary.gk-button", { role: "button" }, label), sheet);
  details.addEventListener("focusout", (/** @type {FocusEvent} */ event) => {
    if (document.hasFocus() && !details.contains(event.relatedTarget)) details.open = false;
  });
  sheet.onclick = (/** @type {any} */ event) => {
    if (event.target.matches("button")) details.open = false;
  };
  return details;
}

/** Scroll a container, and not the notebook around it. @param {HTMLElement} container @param {HTMLElement} child */
export function reveal(container, child) {
  const [outer, inner] = [container.getBoundingClientRect(), child.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    container.scrollTop += inner.top - outer.top - outer.height / 3;
  }
}
