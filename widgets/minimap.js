// The whole picture in small, with a frame around the part in sight. It shows only while some part is not.

import { fill, s } from "./dom.js";

export class Minimap {
  #frame = s("rect", { class: "frame" });
  #size = [1, 1];
  element = s("svg", { class: "gk-minimap" });

  /** @param {(x: number, y: number) => void} centre on a point of the picture */
  constructor(centre) {
    /** @param {PointerEvent} event */
    const go = (event) => {
      if (event.buttons !== 1) return;
      const matrix = /** @type {SVGSVGElement} */ (this.element).getScreenCTM()?.inverse();
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(matrix);
      centre(x, y);
    };
    Object.assign(this.element, { onpointerdown: go, onpointermove: go });
  }

  /** @param {import("./types.js").Picture} picture */
  show({ width, height, nodes }) {
    this.#size = [width, height];
    const scale = Math.min(130 / width, 130 / height);
    this.element.setAttribute("viewBox", `0 0 ${width} ${height}`);
    Object.assign(this.element.style, {
      width: `${Math.max(width * scale, 36)}px`,
      height: `${Math.max(height * scale, 36)}px`,
    });
    fill(
      this.element,
      s("path", { d: nodes.map(({ rect: [x, y, w, tall] }) => `M${x},${y}h${w}v${tall}h${-w}z`).join("") }),
      this.#frame,
    );
  }

  /** @param {number} x @param {number} y @param {number} width @param {number} height in the picture's units */
  frame(x, y, width, height) {
    const isWhole = x <= 1 && y <= 1 && x + width >= this.#size[0] - 1 && y + height >= this.#size[1] - 1;
    this.element.style.display = isWhole ? "none" : "";
    for (const [name, value] of Object.entries({ x, y, width, height })) this.#frame.setAttribute(name, String(value));
  }
}
