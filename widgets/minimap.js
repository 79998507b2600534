// The whole picture in small, with a frame around the part in view. It shows only while some part is not.

/** @import { Picture } from "./types.js" */

import { fill, isPrimaryButtonDown, setAttributes, svg } from "./dom.js";

// In pixels.
const MAX_SIDE = 130;
const MIN_SIDE = 36;
const TOLERANCE = 1; // this much of the picture may be out of view, from rounding

export class Minimap {
  element = svg("svg", { class: "gk-minimap" });
  #viewport = svg("rect", { class: "frame" });
  #pictureSize = { width: 1, height: 1 };

  /** @param {(x: number, y: number) => void} centreOn is given the point of the picture that the user presses */
  constructor(centreOn) {
    /** @param {PointerEvent} event */
    const onPointer = (event) => {
      if (!isPrimaryButtonDown(event)) return;
      const screenToPicture = /** @type {SVGSVGElement} */ (this.element).getScreenCTM()?.inverse();
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(screenToPicture);
      centreOn(x, y);
    };
    this.element.onpointerdown = onPointer;
    this.element.onpointermove = onPointer;
  }

  /** @param {Picture} picture */
  show({ width, height, nodes }) {
    this.#pictureSize = { width, height };
    const scale = MAX_SIDE / Math.max(width, height);
    this.element.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.element.style.width = `${Math.max(width * scale, MIN_SIDE)}px`;
    this.element.style.height = `${Math.max(height * scale, MIN_SIDE)}px`;
    const outlines = nodes.map((node) => rectanglePath(node.rect));
    fill(this.element, svg("path", { d: outlines.join("") }), this.#viewport);
  }

  /** @param {{x: number, y: number, width: number, height: number}} viewport in the picture's coordinates */
  showViewport(viewport) {
    const { x, y, width, height } = viewport;
    const showsFullWidth = x <= TOLERANCE && x + width >= this.#pictureSize.width - TOLERANCE;
    const showsFullHeight = y <= TOLERANCE && y + height >= this.#pictureSize.height - TOLERANCE;
    this.element.style.display = showsFullWidth && showsFullHeight ? "none" : "";
    setAttributes(this.#viewport, viewport);
  }
}

/** @param {number[]} rect */
function rectanglePath([x, y, width, height]) {
  return `M${x},${y}h${width}v${height}h${-width}z`;
}
