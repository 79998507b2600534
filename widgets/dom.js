// Building elements. Strings become text nodes, so a name from a file is never markup.

/** @typedef {Node | string | false | null | undefined} Child false, null and undefined are left out */

/**
 * Create an HTML element, as hyperscript does: `h("button.gk-tab", { onclick }, "Split")`.
 * @param {string} selector a tag and its classes
 * @param {Record<string, any>} properties
 * @param {...Child} children
 * @returns {any}
 */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  fill(element, ...children);
  return Object.assign(element, properties);
}

/**
 * Create an SVG element.
 * @param {string} tag
 * @param {Record<string, any>} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {Record<string, any>} attributes
 */
export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
}

/**
 * Replace an element's children.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== null && child !== undefined));
}

/**
 * @param {string} icon
 * @param {string} title
 * @param {() => void} onclick
 */
export function iconButton(icon, title, onclick) {
  return h("button.gk-icon", { title, ariaLabel: title, onclick }, icon);
}

/**
 * @param {string} label
 * @param {() => void} onclick
 */
export function button(label, onclick, { primary = false } = {}) {
  return h(primary ? "button.gk-primary" : "button.gk-button", { onclick }, label);
}

/**
 * @param {string} label
 * @param {(checked: boolean) => void} onChange
 */
export function checkbox(label, onChange, { checked = false } = {}) {
  const input = h("input", { type: "checkbox", checked, onchange: () => onChange(input.checked) });
  return h("label.gk-switch", {}, input, label);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function labelled(label, control) {
  return h("label.gk-switch", {}, label, control);
}

/**
 * Return a drop-down list. If `chosen` is not among `choices`, it is listed first.
 * @param {string} title
 * @param {string[]} choices
 * @param {string} chosen
 * @param {(choice: string) => void} [onChoose]
 */
export function dropdown(title, choices, chosen, onChoose) {
  const values = choices.includes(chosen) ? choices : [chosen, ...choices];
  const options = values.map((value) => h("option", { value }, value));
  const select = h("select", { title, ariaLabel: title }, ...options);
  select.value = chosen;
  select.onchange = () => onChoose?.(select.value);
  return select;
}

/**
 * Return a row of buttons of which one is pressed: at first, the first.
 * @param {Record<string, string>} labels by value
 * @param {(value: string) => void} onChoose
 */
export function segmentedControl(labels, onChoose) {
  const control = h("div.gk-segments");
  for (const [value, label] of Object.entries(labels)) {
    const segment = h("button", { ariaPressed: control.children.length === 0 }, label);
    segment.onclick = () => {
      for (const other of control.children) other.ariaPressed = other === segment;
      onChoose(value);
    };
    control.append(segment);
  }
  return control;
}

/**
 * Return a button that opens a pop-up, which closes when one of its buttons is pressed or the focus leaves it.
 * @param {string} label
 * @param {...Child} items
 */
export function menu(label, ...items) {
  const popup = h("div.gk-sheet", { tabIndex: -1 }, ...items);
  const details = h("details.gk-menu", {}, h("summary.gk-button", { role: "button" }, label), popup);
  details.addEventListener("focusout", (/** @type {FocusEvent} */ event) => {
    if (document.hasFocus() && !details.contains(event.relatedTarget)) details.open = false;
  });
  popup.onclick = (/** @type {any} */ event) => {
    if (event.target.matches("button")) details.open = false;
  };
  return details;
}

/**
 * If `child` is out of view, scroll it to a third of the way down `container`. The notebook around does not move.
 * @param {HTMLElement} container
 * @param {HTMLElement} child
 */
export function scrollIntoView(container, child) {
  const outer = container.getBoundingClientRect();
  const inner = child.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    container.scrollTop += inner.top - outer.top - outer.height / 3;
  }
}

/** @param {PointerEvent} event */
export function isPrimaryButtonDown(event) {
  return event.buttons === 1;
}
