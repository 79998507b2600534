// The roofline: each kernel's rate against its arithmetic intensity. Every coordinate is a logarithm, to base 10.

/** @import { KernelTable, Role } from "./types.js" */

import { svg } from "./dom.js";

// In pixels.
const WIDTH = 345;
const HEIGHT = 212;
const PLOT = { left: 44, right: 330, top: 22, bottom: 176 };
const X_TICK_BASELINE = 190;
const X_TITLE_BASELINE = 206;
const Y_TICK_RIGHT = 39;
const LEGEND = { markerX: 56, textX: 65, top: 33, rowHeight: 14 };
const HALF_TEXT_HEIGHT = 4;

const AXIS_MARGIN = 0.1; // at least this much of a decade lies beyond the outermost point
const MAX_PLAIN_EXPONENT = 3; // 1000 is written out, and 1e4 is not
const NANOSECONDS_PER_MICROSECOND = 1e3;

const SQUARE = "M-3,-3h6v6h-6z";
const TRIANGLE = "M0,-5l4.5,8h-9z";
const CIRCLE = "M-4.5,0a4.5,4.5 0 1,0 9,0a4.5,4.5 0 1,0 -9,0";
const MARKERS = { baseline: SQUARE, planned: TRIANGLE, present: CIRCLE };

/** Whole decades that cover some exponents, mapped to a range of pixels. */
class LogAxis {
  /**
   * @param {number[]} exponents
   * @param {number} startPixel
   * @param {number} endPixel
   */
  constructor(exponents, startPixel, endPixel) {
    this.low = Math.floor(Math.min(...exponents) - AXIS_MARGIN);
    this.high = Math.ceil(Math.max(...exponents) + AXIS_MARGIN);
    this.startPixel = startPixel;
    this.pixelsPerDecade = (endPixel - startPixel) / (this.high - this.low);
  }

  /** @param {number} exponent */
  pixel(exponent) {
    return this.startPixel + (exponent - this.low) * this.pixelsPerDecade;
  }

  ticks() {
    const ticks = [];
    for (let exponent = this.low; exponent <= this.high; exponent += 1) {
      const scientific = `1e${exponent}`;
      const label = Math.abs(exponent) > MAX_PLAIN_EXPONENT ? scientific : String(Number(scientific));
      ticks.push({ pixel: this.pixel(exponent), label });
    }
    return ticks;
  }
}

/**
 * Return the plot, or null if no kernel that was timed does any arithmetic.
 * @param {KernelTable[]} tables the present plan's first
 */
export function roofline(tables) {
  const points = kernelPoints(tables);
  // A device with too little free memory cannot measure its rates.
  if (points.length === 0 || !points[0].row.copy_gb_per_s) return null;
  const bandwidth = Math.log10(points[0].row.copy_gb_per_s);
  const peak = Math.log10(points[0].row.peak_gop_per_s);
  const ridge = peak - bandwidth; // the intensity at which memory stops being the limit
  const x = new LogAxis([ridge, ...points.map((point) => point.intensity)], PLOT.left, PLOT.right);
  const roofStart = x.low + bandwidth;
  const y = new LogAxis([peak, roofStart, ...points.map((point) => point.rate)], PLOT.bottom, PLOT.top);

  const plot = svg("svg", { class: "gk-roofline", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img" });
  plot.setAttribute("aria-label", "Roofline");
  const roof = `M${PLOT.left},${y.pixel(roofStart)}L${x.pixel(ridge)},${y.pixel(peak)}H${PLOT.right}`;
  plot.append(...axisElements(x, y), svg("path", { class: "roof", d: roof }));
  // In reverse, so that the present plan's points are on top.
  for (const { row, role, intensity, rate } of points.toReversed()) {
    const point = marker(role, x.pixel(intensity), y.pixel(rate));
    point.append(svg("title", {}, row.name));
    plot.append(point);
  }
  for (const [index, { plan, role }] of tables.entries()) {
    const middle = LEGEND.top + LEGEND.rowHeight * index;
    const name = svg("text", { class: "start", x: LEGEND.textX, y: middle + HALF_TEXT_HEIGHT }, plan);
    plot.append(marker(role, LEGEND.markerX, middle), name);
  }
  return plot;
}

/** @param {KernelTable[]} tables */
function kernelPoints(tables) {
  const points = [];
  for (const { role, rows } of tables) {
    for (const row of rows) {
      if (!row.time_us || !row.work || !row.bytes) continue;
      const intensity = Math.log10(row.work / row.bytes);
      const rate = Math.log10(row.work / row.time_us / NANOSECONDS_PER_MICROSECOND);
      points.push({ row, role, intensity, rate });
    }
  }
  return points;
}

/**
 * @param {LogAxis} x
 * @param {LogAxis} y
 */
function axisElements(x, y) {
  const elements = [];
  for (const { pixel, label } of x.ticks()) {
    elements.push(svg("path", { class: "grid", d: `M${pixel},${PLOT.top}V${PLOT.bottom}` }));
    elements.push(svg("text", { x: pixel, y: X_TICK_BASELINE }, label));
  }
  for (const { pixel, label } of y.ticks()) {
    elements.push(svg("path", { class: "grid", d: `M${PLOT.left},${pixel}H${PLOT.right}` }));
    elements.push(svg("text", { class: "end", x: Y_TICK_RIGHT, y: pixel + HALF_TEXT_HEIGHT }, label));
  }
  elements.push(svg("text", { x: (PLOT.left + PLOT.right) / 2, y: X_TITLE_BASELINE }, "operations per byte"));
  elements.push(svg("text", { class: "start", x: 4, y: PLOT.top / 2 }, "Roofline: billion operations per second"));
  return elements;
}

/**
 * @param {Role} role
 * @param {number} x
 * @param {number} y
 */
function marker(role, x, y) {
  return svg("path", { class: `point ${role}`, d: MARKERS[role], transform: `translate(${x},${y})` });
}
