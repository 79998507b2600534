// A picture that can be panned, zoomed and clicked.

import { fill, h, iconButton } from "./dom.js";

/**
 * @typedef {{name: string, rect: number[], title: string, facts: string[][], source: any}} NodeInfo
 * @typedef {{body: string, width: number, height: number, total: number, focus: string[], nodes: NodeInfo[]}} Picture
 */

const SVG = "http://www.w3.org/2000/svg";
const READABLE = 0.72; // below this scale a picture opens on its focus, and not whole
const MARGIN = 10;

export class Canvas {
  /** @type {Picture | null} */
  picture = null;
  /** @type {Map<string, NodeInfo>} */
  nodes = new Map();
  /** @type {Canvas | null} pans and zooms with this one */
  twin = null;
  view = { x: 0, y: 0, scale: 1 };
  layer = document.createElementNS(SVG, "g");
  #svg = document.createElementNS(SVG, "svg");
  #notice = h("div.gk-notice");
  #moved = false; // by the user, since the picture opened

  /** @param {{select: (names: string[]) => void, centre: (name: string) => void}} app @param {string} title */
  constructor(app, title = "") {
    this.#svg.classList.add("gk-graph");
    this.#svg.append(this.layer);
    const tools = h(
      "div.gk-tools",
      {},
      iconButton("+", "Zoom in", () => this.#zoom(1.25)),
      iconButton("−", "Zoom out", () => this.#zoom(0.8)),
      iconButton("Fit", "Fit the whole picture", () => [this, this.twin].forEach((canvas) => canvas?.open(0))),
    );
    const label = title && h("div.gk-canvas-title", {}, title);
    this.element = h("div.gk-canvas", { tabIndex: 0 }, this.#svg, label, this.#notice, tools);
    this.#listen(app);
    new ResizeObserver(() => this.#moved || this.open()).observe(this.element);
  }

  /** @param {Picture} picture */
  show(picture) {
    if (picture === this.picture) return;
    this.picture = picture;
    this.nodes = new Map(picture.nodes.map((node) => [node.name, node]));
    this.layer.innerHTML = picture.body; // Python has escaped every name in it
    const shown = picture.nodes.length;
    const part = `${shown} of ${picture.total.toLocaleString("en")} nodes. Double-click one to centre on it.`;
    fill(this.#notice, shown < picture.total && part);
    this.open();
  }

  /** Show the whole picture if that is at least `least` to scale, and else its focus. */
  open(least = READABLE) {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!this.picture || !width) return;
    const whole = Math.min((width - 2 * MARGIN) / this.picture.width, (height - 2 * MARGIN) / this.picture.height);
    const scale = Math.min(Math.max(whole, least), 1.1);
    const [x, y, w, tall] = this.nodes.get(this.picture.focus[0])?.rect ?? this.picture.nodes[0].rect;
    /** @param {number} room @param {number} size @param {number} centre */
    const place = (room, size, centre) =>
      size * scale <= room
        ? (room - size * scale) / 2
        : Math.min(MARGIN, Math.max(room - size * scale - MARGIN, room / 2 - centre * scale));
    this.#moved = least < READABLE;
    this.#set(place(width, this.picture.width, x + w / 2), place(height, this.picture.height, y + tall / 2), scale);
  }

  /** Pan, if need be, so that a node is in sight. @param {string} name */
  follow(name) {
    const rect = this.nodes.get(name)?.rect;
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
    for (const node of this.all(".node")) node.classList.toggle(css, names.includes(node.dataset.name ?? ""));
  }

  /** @param {string} selector @returns {NodeListOf<SVGElement>} */
  all(selector) {
    return this.layer.querySelectorAll(selector);
  }

  /** @param {number} x @param {number} y @param {number} scale */
  #set(x, y, scale) {
    this.view = { x, y, scale };
    this.layer.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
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

  /** @param {number} factor */
  #zoom(factor) {
    this.#move(factor, [this.element.clientWidth / 2, this.element.clientHeight / 2]);
  }

  /** @param {{select: (names: string[]) => void, centre: (name: string) => void}} app */
  #listen(app) {
    const svg = this.#svg;
    /** @param {Event} event */
    const nameAt = (event) => /** @type {any} */ (event.target).closest(".node")?.dataset.name;
    let dragged = 0;
    svg.onpointerdown = () => (dragged = 0);
    svg.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      if (dragged <= 4) return;
      svg.setPointerCapture(event.pointerId);
      this.#move(1, [0, 0], [event.movementX, event.movementY]);
    };
    svg.onclick = (event) => dragged > 4 || app.select(nameAt(event) ? [nameAt(event)] : []);
    svg.ondblclick = (event) => nameAt(event) && app.centre(nameAt(event));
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
