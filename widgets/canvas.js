// A picture that can be panned, zoomed and clicked.

import { fill, h, iconButton, s } from "./dom.js";
import { Minimap } from "./minimap.js";

const READABLE = 0.72; // below this scale a picture opens on its focus, and not whole
const MARGIN = 10;

export class Canvas {
  /** @type {import("./types.js").Picture | null} */
  picture = null;
  /** @type {Map<string, import("./types.js").NodeInfo>} */
  nodes = new Map();
  /** @type {Canvas | null} pans and zooms with this one */
  twin = null;
  view = { x: 0, y: 0, scale: 1 };
  layer = s("g");
  title = h("div.gk-canvas-title");
  #svg = s("svg", { class: "gk-graph" }, this.layer);
  #notice = h("div.gk-notice");
  #minimap = new Minimap((x, y) => this.#centre(x, y));
  #moved = false; // by the user, since the picture opened
  #size = [0, 0];
  #shownAt = 0;

  /** @param {import("./app.js").App} app */
  constructor(app) {
    const tools = h(
      "div.gk-tools",
      {},
      iconButton("+", "Zoom in", () => this.zoom(1.25)),
      iconButton("−", "Zoom out", () => this.zoom(0.8)),
      iconButton("Fit", "Fit the whole picture", () => this.fit()),
    );
    this.element = h(
      "div.gk-canvas",
      { tabIndex: 0 },
      this.#svg,
      this.title,
      this.#notice,
      this.#minimap.element,
      tools,
    );
    this.#listen(app);
    new ResizeObserver(() => this.#onResize()).observe(this.element);
  }

  get isPartial() {
    return this.nodes.size < (this.picture?.total ?? 0);
  }

  /** @param {import("./types.js").Picture} picture */
  show(picture) {
    if (picture === this.picture) return;
    const isSame = picture.body === this.picture?.body; // then it holds still
    this.picture = picture;
    this.nodes = new Map(picture.nodes.map((node) => [node.name, node]));
    this.layer.innerHTML = picture.body; // Python has escaped every name in it
    this.#minimap.show(picture);
    const part = `${picture.nodes.length} of ${picture.total.toLocaleString("en")} nodes`;
    fill(this.#notice, this.isPartial && part, this.isPartial && h("span.gk-live", {}, " · double-click to centre"));
    fill(this.title, picture.title || null);
    if (isSame) return;
    this.#shownAt = performance.now();
    this.#open();
  }

  fit() {
    for (const canvas of [this, this.twin]) if (canvas) canvas.#open(0);
  }

  /** @param {number} factor */
  zoom(factor) {
    this.#move(factor, [this.element.clientWidth / 2, this.element.clientHeight / 2]);
  }

  /** Pan, if need be, so that a node is in sight. @param {string | undefined} name */
  follow(name) {
    const rect = this.nodes.get(name ?? "")?.rect;
    if (!rect) return;
    const { x, y, scale } = this.view;
    /** @param {number} offset @param {number} start @param {number} size @param {number} room */
    const keep = (offset, start, size, room) =>
      offset + start * scale >= 0 && offset + (start + size) * scale <= room
        ? offset
        : room / 2 - (start + size / 2) * scale;
    const { clientWidth, clientHeight } = this.element;
    this.#set(keep(x, rect[0], rect[2], clientWidth), keep(y, rect[1], rect[3], clientHeight), scale);
  }

  /** Give a class to the named nodes, and take it from the others. @param {string} css @param {string[]} names */
  mark(css, names) {
    const wanted = new Set(names);
    for (const node of this.all(".node")) node.classList.toggle(css, wanted.has(node.dataset.name ?? ""));
  }

  /** @param {string} selector @returns {NodeListOf<SVGElement>} */
  all(selector) {
    return this.layer.querySelectorAll(selector);
  }

  /** In a partial picture, the inspector that opens on a click must not move what a second click would hit. */
  #onResize() {
    const size = [this.element.clientWidth, this.element.clientHeight];
    const isLarge = size.some((length, axis) => Math.abs(length - this.#size[axis]) > 300);
    if ((!this.isPartial || isLarge || performance.now() - this.#shownAt < 200) && !this.#moved) this.#open();
    else this.#set(this.view.x, this.view.y, this.view.scale);
  }

  /** Show the whole picture if that is at least `least` to scale, and else its focus. */
  #open(least = READABLE) {
    const { clientWidth: width, clientHeight: height } = this.element;
    this.#size = [width, height];
    if (!this.picture || !width) return;
    const whole = Math.min((width - 2 * MARGIN) / this.picture.width, (height - 2 * MARGIN) / this.picture.height);
    const scale = Math.min(Math.max(whole, least), 1.15);
    const [x, y, w, tall] = this.nodes.get(this.picture.focus[0])?.rect ??
      this.picture.nodes.map((node) => node.rect).sort((a, b) => a[1] - b[1])[0] ?? [0, 0, 0, 0];
    /** @param {number} room @param {number} size @param {number} centre */
    const place = (room, size, centre) =>
      size * scale <= room
        ? (room - size * scale) / 2
        : Math.min(MARGIN, Math.max(room - size * scale - MARGIN, room / 2 - centre * scale));
    this.#moved = least < READABLE;
    this.#set(place(width, this.picture.width, x + w / 2), place(height, this.picture.height, y + tall / 2), scale);
  }

  /** @param {number} x @param {number} y @param {number} scale */
  #set(x, y, scale) {
    this.view = { x, y, scale };
    this.layer.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
    this.#minimap.frame(-x / scale, -y / scale, this.element.clientWidth / scale, this.element.clientHeight / scale);
  }

  /** @param {number} x @param {number} y */
  #centre(x, y) {
    const { view, element } = this;
    this.#move(
      1,
      [0, 0],
      [element.clientWidth / 2 - x * view.scale - view.x, element.clientHeight / 2 - y * view.scale - view.y],
    );
  }

  /** Scale about a point of the pane, then shift; the twin does the same. */
  #move(factor = 1, about = [0, 0], shift = [0, 0]) {
    for (const canvas of [this, this.twin]) {
      if (!canvas) continue;
      const { x, y, scale } = canvas.view;
      const by = Math.min(Math.max(scale * factor, 0.02), 4) / scale;
      canvas.#moved = true;
      canvas.#set(about[0] + (x - about[0]) * by + shift[0], about[1] + (y - about[1]) * by + shift[1], scale * by);
    }
  }

  /** @param {import("./app.js").App} app */
  #listen(app) {
    const svg = this.#svg;
    /** @param {Event} event @param {string} key */
    const dataAt = (event, key) => /** @type {any} */ (event.target).closest(`[data-${key}]`)?.dataset[key];
    let dragged = 0;
    svg.onpointerdown = () => {
      dragged = 0;
    };
    svg.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      if (dragged <= 4) return;
      svg.setPointerCapture(event.pointerId);
      this.#move(1, [0, 0], [event.movementX, event.movementY]);
    };
    svg.onclick = (event) => {
      if (dragged > 4) return;
      if (dataAt(event, "toggle")) app.toggle(dataAt(event, "toggle"));
      else app.pick(dataAt(event, "name"), event.shiftKey || event.ctrlKey || event.metaKey);
    };
    svg.ondblclick = (event) =>
      dataAt(event, "name") && this.isPartial && app.isLive && app.refresh(dataAt(event, "name"));
    svg.onwheel = (event) => {
      // Until the picture is clicked, the wheel scrolls the notebook.
      const zooms = event.ctrlKey || event.metaKey;
      if (!zooms && document.activeElement !== this.element) return;
      event.preventDefault();
      const { left, top } = svg.getBoundingClientRect();
      if (zooms) this.#move(Math.exp(-event.deltaY / 300), [event.clientX - left, event.clientY - top]);
      else this.#move(1, [0, 0], [-event.deltaX, -event.deltaY]);
    };
  }
}
