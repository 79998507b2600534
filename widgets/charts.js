// Measured times, as bars, tables and a roofline.

import { h, s } from "./dom.js";

/** @typedef {import("./types.js").Row} Row */

/** How a run was timed, to end a sentence. @type {Record<string, string>} */
const METHODS = {
  "wall clock": "",
  graph: ", each replayed as a CUDA graph",
  launches: ", with their launches queued ahead",
  "graph + host": ", each replayed as a CUDA graph. The times include Python's",
  "launches + host": ". The times include Python's, because the GPU had to wait for it",
};

/** @param {number} value @param {string[]} units each a thousand of the one before */
function scaled(value, units) {
  const power = Math.min(Math.max(Math.floor(Math.log10(value * 1.0005) / 3), 0), units.length - 1);
  return `${Number((value / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

/** @param {number} us */
export const duration = (us) => scaled(us, ["µs", "ms", "s"]);
/** @param {number} count */
const byteSize = (count) => scaled(count, ["B", "kB", "MB", "GB"]);
/** @param {string} plan @param {number} fromLast */
const planClass = (plan, fromLast) => (plan === "unfused" ? "baseline" : fromLast ? "planned" : "present");

/** A bar, with a whisker as wide as the middle half of the repeats. @param {number} time @param {number} spread @param {number} longest */
function timeBar(time, spread, longest) {
  /** @param {number} us */
  const share = (us) => `${(100 * us) / longest}%`;
  return h(
    "div.gk-track",
    {},
    h("div.gk-fill", { style: `width:${share(time)}` }),
    h("div.gk-whisker", { style: `left:${share(time - spread / 2)};width:${share(spread)}` }),
  );
}

/** An undecided plan gets neither mark. @param {Row} row */
function checkNote({ outcome, error, checked, problem }) {
  if (outcome === "wrong") return h("small.gk-problem", {}, `✗ ${problem}`);
  if (outcome === "undecided") return h("small", {}, problem);
  return h("small", {}, `✓ error ${error ? error.toExponential(0) : 0} in ${checked}`);
}

/** @param {Row[]} plans the present one last */
function headline(plans) {
  const [plan, other] = plans.toReversed();
  const wrong = plans.findLast((row) => row.outcome === "wrong");
  if (wrong) return `The ${wrong.plan} plan gives a wrong result`;
  if (!other) return `The ${plan.plan} plan takes ${duration(plan.time_us)}`;
  if (plan.against_previous === "within noise") return `The ${plan.plan} plan is within noise of ${other.plan}`;
  const factor = Math.max(plan.time_us / other.time_us, other.time_us / plan.time_us);
  return `The ${plan.plan} plan is ${factor.toFixed(2)}× ${plan.against_previous} than ${other.plan}`;
}

/** @param {Row[]} plans */
export function planChart(plans) {
  const longest = Math.max(...plans.map((row) => row.time_us + row.spread_us / 2));
  const rows = plans.map((row, index) => {
    return h(
      `div.gk-plan.${planClass(row.plan, plans.length - 1 - index)}`,
      {},
      h(
        "div",
        {},
        h("b", {}, row.plan),
        h("small", {}, `${row.launches} launch${row.launches === 1 ? "" : "es"} · ${byteSize(row.bytes)}`),
      ),
      h("div", {}, timeBar(row.time_us, row.spread_us, longest), checkNote(row)),
      h("div", {}, h("b", {}, duration(row.time_us)), h("small", {}, `± ${duration(row.spread_us / 2)}`)),
    );
  });
  const method = `Measured on ${plans[0].device}, ${plans[0].cache} cache: the median of ${plans[0].repeats} whole runs${METHODS[plans[0].method]}.`;
  return h("section.gk-chart", {}, h("h2", {}, headline(plans)), h("p", {}, method), ...rows);
}

/** @param {{plan: string, rows: Row[]}[]} tables the present plan's first @param {(ops: string[]) => void} select */
export function kernelTables(tables, select) {
  const longest = Math.max(...tables.map(({ rows }) => (rows[0]?.total_us ?? 0) * 1.1));
  return tables.map(({ plan, rows }, index) => {
    const head = h(
      "tr",
      {},
      ...["kernel", "schedule", "bytes", "GB/s", "time", "count", "in all"].map((name) => h("th", {}, name)),
    );
    const body = rows.map((row) => {
      const bar = () => timeBar(row.total_us, row.spread_us * row.count, longest);
      const measured = row.problem
        ? [h("td.gk-problem", { colSpan: 4 }, row.problem)]
        : [row.gb_per_s.toFixed(1), duration(row.time_us), `× ${row.count}`, bar()].map((cell) => h("td", {}, cell));
      const known = [row.name, row.schedule, byteSize(row.bytes)].map((cell) => h("td", {}, cell));
      return h("tr", { title: row.ops.join(", "), onclick: () => select(row.ops.slice(0, 1)) }, ...known, ...measured);
    });
    const copy = rows.length ? `, which copies at ${rows[0].copy_gb_per_s.toFixed(0)} GB/s` : "";
    const caption = h(
      "caption",
      {},
      `Kernels of the ${plan} plan, each timed alone on ${rows[0]?.device ?? "nothing"}${copy}`,
    );
    return h(`table.gk-table.${planClass(plan, index)}`, {}, caption, h("thead", {}, head), h("tbody", {}, ...body));
  });
}

/** @param {{plan: string, rows: Row[]}[]} tables */
export function roofline(tables) {
  const points = tables.flatMap(({ plan, rows }, index) =>
    rows
      .filter((row) => row.time_us && row.work && row.bytes)
      .map((row) => ({
        row,
        css: planClass(plan, index),
        x: Math.log10(row.work / row.bytes),
        y: Math.log10(row.work / row.time_us / 1e3),
      })),
  );
  if (!points.length) return null;
  const [copy, peak] = [Math.log10(points[0].row.copy_gb_per_s), Math.log10(points[0].row.peak_gop_per_s)];
  /** @param {number[]} values @param {number} from @param {number} to */
  function axis(values, from, to) {
    const [low, high] = [Math.floor(Math.min(...values) - 0.1), Math.ceil(Math.max(...values) + 0.1)];
    const ticks = Array.from({ length: high - low + 1 }, (_, step) => low + step);
    return {
      low,
      high,
      ticks,
      at: (/** @type {number} */ value) => from + ((value - low) / (high - low)) * (to - from),
    };
  }
  const x = axis([peak - copy, ...points.map((point) => point.x)], 44, 330);
  const y = axis([peak, x.low + copy, ...points.map((point) => point.y)], 176, 22);
  /** @param {number} power */
  const tick = (power) => (Math.abs(power) > 3 ? `1e${power}` : String(Number((10 ** power).toPrecision(1))));
  /** @type {Record<string, string>} */
  const shapes = {
    baseline: "M-3,-3h6v6h-6z",
    planned: "M0,-5l4.5,8h-9z",
    present: "M-4.5,0a4.5,4.5 0 1,0 9,0a4.5,4.5 0 1,0 -9,0",
  };
  const roof = `M${x.at(x.low)},${y.at(x.low + copy)}L${x.at(peak - copy)},${y.at(peak)}H${x.at(x.high)}`;
  return s(
    "svg",
    { class: "gk-roofline", viewBox: "0 0 345 212", role: "img", "aria-label": "Roofline" },
    ...x.ticks.flatMap((t) => [
      s("path", { class: "grid", d: `M${x.at(t)},22V176` }),
      s("text", { x: x.at(t), y: 190 }, tick(t)),
    ]),
    ...y.ticks.flatMap((t) => [
      s("path", { class: "grid", d: `M44,${y.at(t)}H330` }),
      s("text", { class: "end", x: 39, y: y.at(t) + 4 }, tick(t)),
    ]),
    s("text", { x: 187, y: 206 }, "operations per byte"),
    s("text", { class: "start", x: 4, y: 11 }, "Roofline: billion operations per second"),
    s("path", { class: "roof", d: roof }),
    ...points.toReversed().map((point) =>
      s(
        "path",
        {
          class: `point ${point.css}`,
          d: shapes[point.css],
          transform: `translate(${x.at(point.x)},${y.at(point.y)})`,
        },
        s("title", {}, point.row.name),
      ),
    ),
    ...tables.flatMap(({ plan }, index) => [
      s("path", {
        class: `point ${planClass(plan, index)}`,
        d: shapes[planClass(plan, index)],
        transform: `translate(56,${33 + 14 * index})`,
      }),
      s("text", { class: "start", x: 65, y: 37 + 14 * index }, plan),
    ]),
  );
}
