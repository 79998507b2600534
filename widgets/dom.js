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

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== null && child !== undefined));
}

/** @param {string} label @param {string} title @param {() => void} onclick */
export function iconButton(label, title, onclick) {
  return h("button.gk-icon", { title, ariaLabel: title, onclick }, label);
}

/** @param {string} title @param {string[]} choices @param {string} chosen @param {(choice: string) => void} choose */
export function picker(title, choices, chosen, choose) {
  const options = [...new Set([chosen, ...choices])].sort((a, b) => choices.indexOf(a) - choices.indexOf(b));
  const select = h("select", { title, ariaLabel: title }, ...options.map((value) => h("option", { value }, value)));
  select.value = chosen;
  select.onchange = () => choose(select.value);
  return select;
}

/** Scroll a container, and not the notebook around it. @param {HTMLElement} container @param {HTMLElement} child */
export function reveal(container, child) {
  const [outer, inner] = [container.getBoundingClientRect(), child.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    container.scrollTop += inner.top - outer.top - outer.height / 3;
  }
}
