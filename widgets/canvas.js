// A picture that can be panned, zoomed and clicked.

/** @import { App } from "./app.js" */
/** @import { NodeInfo, Picture } from "./types.js" */

import { fill, h, iconButton, isPrimaryButtonDown, svg } from "./dom.js";
import { Minimap } from "./minimap.js";

const MIN_SCALE = 0.02;
const MAX_SCALE = 4;
const MIN_OPENING_SCALE = 0.72; // a picture that would be smaller opens on its focus, and not whole
const MAX_OPENING_SCALE = 1.15;
const ZOOM_STEP = 1.25;
const SETTLING_MILLISECONDS = 200; // the panes around a new picture take their sizes within this time

// In pixels.
const MARGIN = 10;
const LARGE_RESIZE = 300;
const MAX_CLICK_MOVEMENT = 4; // any more is a drag
const WHEEL_PER_ZOOM = 300; // turning the wheel this far zooms by a factor of e

export class Canvas {
  /** @type {Picture | null} */
  picture = null;
  /** @type {Map<string, NodeInfo>} */
  nodes = new Map();
  layer = svg("g");
  title = h("div.gk-canvas-title");
  #svg = svg("svg", { class: "gk-graph" }, this.layer);
  #notice = h("div.gk-notice");
  #minimap = new Minimap((x, y) => this.#centreOn(x, y));
  /** @type {Canvas[]} this one, and any that pans and zooms with it */
  #linked = [this];
  #transform = { x: 0, y: 0, scale: 1 }; // from the picture's coordinates to the pane's
  #userHasMoved = false;
  #openedSize = { width: 0, height: 0 };
  #openedAt = 0;

  /** @param {App} app */
  constructor(app) {
    const tools = h(
      "div.gk-tools",
      {},
      iconButton("+", "Zoom in", () => this.zoomIn()),
      iconButton("−", "Zoom out", () => this.zoomOut()),
      iconButton("Fit", "Fit the whole picture", () => this.fit()),
    );
    const children = [this.#svg, this.title, this.#notice, this.#minimap.element, tools];
    this.element = h("div.gk-canvas", { tabIndex: 0 }, ...children);
    this.#listenToPointer(app);
    this.#svg.onwheel = (event) => this.#onWheel(event);
    new ResizeObserver(() => this.#onResize()).observe(this.element);
  }

  /**
   * Make two canvases that pan and zoom together.
   * @param {App} app
   */
  static linkedPair(app) {
    const pair = [new Canvas(app), new Canvas(app)];
    for (const canvas of pair) canvas.#linked = pair;
    return pair;
  }

  /** Whether the picture is only a neighbourhood of a larger graph. */
  get isPartial() {
    return this.picture !== null && this.nodes.size < this.picture.total;
  }

  get hidesNodes() {
    return this.isPartial || this.all(".collapsed").length > 0;
  }

  /**
   * Show a picture. If it looks the same as the last one, the pan and the zoom stay.
   * @param {Picture} picture
   */
  show(picture) {
    if (picture === this.picture) return;
    const looksTheSame = picture.body === this.picture?.body;
    this.picture = picture;
    this.nodes = new Map(picture.nodes.map((node) => [node.name, node]));
    this.layer.innerHTML = picture.body; // Python has escaped every name in it
    this.#minimap.show(picture);
    this.title.textContent = picture.title;
    if (this.isPartial) {
      const count = `${picture.nodes.length} of ${picture.total.toLocaleString("en")} nodes`;
      fill(this.#notice, count, h("span.gk-live", {}, " · double-click to centre"));
    } else {
      fill(this.#notice);
    }
    if (!looksTheSame) {
      this.#openedAt = performance.now();
      this.#open({ whole: false });
    }
  }

  fit() {
    for (const canvas of this.#linked) canvas.#open({ whole: true });
  }

  zoomIn() {
    this.#zoom(ZOOM_STEP);
  }

  zoomOut() {
    this.#zoom(1 / ZOOM_STEP);
  }

  /**
   * Pan, if need be, so that a node is in view.
   * @param {string | undefined} name
   */
  panTo(name) {
    const node = this.nodes.get(name ?? "");
    if (!node) return;
    const { x, y, scale } = this.#transform;
    const [left, top, width, height] = node.rect.map((length) => length * scale);
    this.#setTransform(
      offsetThatReveals(x, left, width, this.element.clientWidth),
      offsetThatReveals(y, top, height, this.element.clientHeight),
      scale,
    );
  }

  /**
   * Give a class to the named nodes, and take it from the others.
   * @param {string} cssClass
   * @param {string[]} names
   */
  mark(cssClass, names) {
    const wanted = new Set(names);
    for (const node of this.all(".node")) node.classList.toggle(cssClass, wanted.has(node.dataset.name ?? ""));
  }

  /**
   * @param {string} selector
   * @returns {NodeListOf<SVGElement>}
   */
  all(selector) {
    return this.layer.querySelectorAll(selector);
  }

  #onResize() {
    const widthChange = Math.abs(this.element.clientWidth - this.#openedSize.width);
    const heightChange = Math.abs(this.element.clientHeight - this.#openedSize.height);
    const isLargeChange = Math.max(widthChange, heightChange) > LARGE_RESIZE;
    const isSettling = performance.now() - this.#openedAt < SETTLING_MILLISECONDS;
    // The inspector that opens on a click must not move the node that a double click would centre on.
    const mayBeDoubleClick = this.isPartial && !isLargeChange && !isSettling;
    if (this.#userHasMoved || mayBeDoubleClick) {
      const { x, y, scale } = this.#transform;
      this.#setTransform(x, y, scale); // which updates the minimap
    } else {
      this.#open({ whole: false });
    }
  }

  /**
   * Show the whole picture if that is readable or asked for, and else the part around its focus.
   * @param {{whole: boolean}} options
   */
  #open({ whole }) {
    const { picture } = this;
    const width = this.element.clientWidth;
    const height = this.element.clientHeight;
    this.#openedSize = { width, height };
    if (!picture || width === 0) return;

    const fittingScale = Math.min((width - 2 * MARGIN) / picture.width, (height - 2 * MARGIN) / picture.height);
    const scale = clamp(fittingScale, whole ? 0 : MIN_OPENING_SCALE, MAX_OPENING_SCALE);
    const focus = this.#focusPoint(picture);
    this.#userHasMoved = whole;
    this.#setTransform(
      openingOffset(width, picture.width * scale, focus.x * scale),
      openingOffset(height, picture.height * scale, focus.y * scale),
      scale,
    );
  }

  /**
   * Return the centre of the node in focus, or else of the topmost node.
   * @param {Picture} picture
   */
  #focusPoint(picture) {
    const topOf = (/** @type {NodeInfo} */ node) => node.rect[1];
    const [topmost] = picture.nodes.toSorted((a, b) => topOf(a) - topOf(b));
    const node = this.nodes.get(picture.focus[0]) ?? topmost;
    if (!node) return { x: 0, y: 0 };
    const [left, top, width, height] = node.rect;
    return { x: left + width / 2, y: top + height / 2 };
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} scale
   */
  #setTransform(x, y, scale) {
    this.#transform = { x, y, scale };
    this.layer.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
    const width = this.element.clientWidth / scale;
    const height = this.element.clientHeight / scale;
    this.#minimap.showViewport({ x: -x / scale, y: -y / scale, width, height });
  }

  /**
   * @param {number} pictureX
   * @param {number} pictureY
   */
  #centreOn(pictureX, pictureY) {
    const { x, y, scale } = this.#transform;
    const paneX = x + pictureX * scale;
    const paneY = y + pictureY * scale;
    this.#pan(this.element.clientWidth / 2 - paneX, this.element.clientHeight / 2 - paneY);
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  #pan(dx, dy) {
    for (const canvas of this.#linked) {
      const { x, y, scale } = canvas.#transform;
      canvas.#userHasMoved = true;
      canvas.#setTransform(x + dx, y + dy, scale);
    }
  }

  /**
   * Zoom about a point of the pane, which by default is its centre.
   * @param {number} factor
   */
  #zoom(factor, pivotX = this.element.clientWidth / 2, pivotY = this.element.clientHeight / 2) {
    for (const canvas of this.#linked) {
      const { x, y, scale } = canvas.#transform;
      const newScale = clamp(scale * factor, MIN_SCALE, MAX_SCALE);
      const ratio = newScale / scale;
      canvas.#userHasMoved = true;
      canvas.#setTransform(pivotX + (x - pivotX) * ratio, pivotY + (y - pivotY) * ratio, newScale);
    }
  }

  /** @param {App} app */
  #listenToPointer(app) {
    let distanceDragged = 0;
    this.#svg.onpointerdown = () => {
      distanceDragged = 0;
    };
    this.#svg.onpointermove = (event) => {
      if (!isPrimaryButtonDown(event)) return;
      distanceDragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      if (distanceDragged <= MAX_CLICK_MOVEMENT) return;
      this.#svg.setPointerCapture(event.pointerId);
      this.#pan(event.movementX, event.movementY);
    };
    this.#svg.onclick = (event) => {
      if (distanceDragged > MAX_CLICK_MOVEMENT) return;
      const toggled = closestData(event, "toggle");
      const extend = event.shiftKey || event.ctrlKey || event.metaKey;
      if (toggled) app.toggle(toggled);
      else app.selectClicked(closestData(event, "name"), { extend });
    };
    this.#svg.ondblclick = (event) => {
      const name = closestData(event, "name");
      if (name && this.isPartial && app.isLive) app.refresh(name);
    };
  }

  /**
   * Until the picture is clicked, the wheel scrolls the notebook.
   * @param {WheelEvent} event
   */
  #onWheel(event) {
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      const { left, top } = this.#svg.getBoundingClientRect();
      this.#zoom(Math.exp(-event.deltaY / WHEEL_PER_ZOOM), event.clientX - left, event.clientY - top);
    } else if (document.activeElement === this.element) {
      event.preventDefault();
      this.#pan(-event.deltaX, -event.deltaY);
    }
  }
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/**
 * Along one axis: centre a picture that fits. Otherwise centre its focus, but leave no gap beyond the margin.
 * @param {number} paneLength
 * @param {number} pictureLength
 * @param {number} focus
 */
function openingOffset(paneLength, pictureLength, focus) {
  if (pictureLength <= paneLength) return (paneLength - pictureLength) / 2;
  return clamp(paneLength / 2 - focus, paneLength - pictureLength - MARGIN, MARGIN);
}

/**
 * Along one axis: keep `offset` if the node is in view, and else centre the node.
 * @param {number} offset
 * @param {number} nodeStart
 * @param {number} nodeLength
 * @param {number} paneLength
 */
function offsetThatReveals(offset, nodeStart, nodeLength, paneLength) {
  const isInView = offset + nodeStart >= 0 && offset + nodeStart + nodeLength <= paneLength;
  return isInView ? offset : paneLength / 2 - (nodeStart + nodeLength / 2);
}

/**
 * Return a data attribute of the event's target, or of its nearest ancestor that has one.
 * @param {Event} event
 * @param {string} key
 */
function closestData(event, key) {
  const element = /** @type {Element} */ (event.target).closest(`[data-${key}]`);
  return element?.getAttribute(`data-${key}`) ?? undefined;
}
