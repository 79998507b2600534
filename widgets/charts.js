// Measured times, as bars and tables.

/** @import { KernelTable, Row } from "./types.js" */

import { h } from "./dom.js";
import { byteSize, duration } from "./units.js";

/** @type {Record<string, string>} how a run was timed, to end a sentence */
const METHODS = {
  "wall clock": "",
  graph: ", each replayed as a CUDA graph",
  launches: ", with their launches queued ahead",
  "graph + host": ", each replayed as a CUDA graph. The times include Python's",
  "launches + host": ". The times include Python's, because the GPU had to wait for it",
};

const KERNEL_COLUMNS = ["kernel", "schedule", "bytes", "GB/s", "time", "count", "in all"];
const MEASURED_COLUMNS = 4; // the last of those
const WHISKER_ROOM = 1.1; // a track is this much longer than the longest bar of a table

/**
 * Return a bar for each plan, under a heading that compares the last two.
 * @param {Row[]} plans the present one last
 */
export function planChart(plans) {
  const longest = Math.max(...plans.map((plan) => plan.time_us + plan.spread_us / 2));
  const { device, cache, repeats, method } = plans[0];
  const caption = `Measured on ${device}, ${cache} cache: the median of ${repeats} whole runs${METHODS[method]}.`;
  const rows = plans.map((plan) => planRow(plan, longest));
  return h("section.gk-chart", {}, h("h2", {}, headline(plans)), h("p", {}, caption), ...rows);
}

/** @param {Row[]} plans the present one last */
function headline(plans) {
  const wrong = plans.findLast((row) => row.outcome === "wrong");
  if (wrong) return `The ${wrong.plan} plan gives a wrong result`;
  const [present, previous] = plans.toReversed();
  const subject = `The ${present.plan} plan`;
  if (!previous) return `${subject} takes ${duration(present.time_us)}`;
  if (present.against_previous === "within noise") return `${subject} is within noise of ${previous.plan}`;
  const factor = Math.max(present.time_us / previous.time_us, previous.time_us / present.time_us);
  return `${subject} is ${factor.toFixed(2)}× ${present.against_previous} than ${previous.plan}`;
}

/**
 * @param {Row} row
 * @param {number} longest
 */
function planRow(row, longest) {
  const launches = row.launches === 1 ? "1 launch" : `${row.launches} launches`;
  return h(
    `div.gk-plan.${row.role}`,
    {},
    h("div", {}, h("b", {}, row.plan), h("small", {}, `${launches} · ${byteSize(row.bytes)}`)),
    h("div", {}, timeBar(row.time_us, row.spread_us, longest), checkNote(row)),
    h("div", {}, h("b", {}, duration(row.time_us)), h("small", {}, `± ${duration(row.spread_us / 2)}`)),
  );
}

/**
 * An undecided plan gets neither a tick nor a cross.
 * @param {Row} row
 */
function checkNote({ outcome, error, checked, problem }) {
  if (outcome === "wrong") return h("small.gk-problem", {}, `✗ ${problem}`);
  if (outcome === "undecided") return h("small", {}, problem);
  return h("small", {}, `✓ error ${error ? error.toExponential(0) : 0} in ${checked}`);
}

/**
 * Return a bar, with a whisker as wide as the middle half of the repeats.
 * @param {number} time
 * @param {number} spread
 * @param {number} longest the time that fills the track
 */
function timeBar(time, spread, longest) {
  const percent = (/** @type {number} */ microseconds) => `${(100 * microseconds) / longest}%`;
  return h(
    "div.gk-track",
    {},
    h("div.gk-fill", { style: `width:${percent(time)}` }),
    h("div.gk-whisker", { style: `left:${percent(time - spread / 2)};width:${percent(spread)}` }),
  );
}

/**
 * Return a table for each plan, with all bars to one scale.
 * @param {KernelTable[]} tables each with its slowest row first
 * @param {(ops: string[]) => void} select is given the first op of a row that is clicked
 */
export function kernelTables(tables, select) {
  const longest = WHISKER_ROOM * Math.max(...tables.map(({ rows }) => rows[0]?.total_us ?? 0));
  return tables.map((table) => {
    const headings = KERNEL_COLUMNS.map((name) => h("th", {}, name));
    const rows = table.rows.map((row) => kernelRow(row, longest, select));
    return h(
      `table.gk-table.${table.role}`,
      {},
      h("caption", {}, kernelCaption(table)),
      h("thead", {}, h("tr", {}, ...headings)),
      h("tbody", {}, ...rows),
    );
  });
}

/** @param {KernelTable} table */
function kernelCaption({ plan, rows }) {
  if (rows.length === 0) return `The ${plan} plan has no kernels`;
  const { device, copy_gb_per_s: bandwidth } = rows[0];
  const caption = `Kernels of the ${plan} plan, each timed alone on ${device}`;
  return bandwidth ? `${caption}, which copies at ${bandwidth.toFixed(0)} GB/s` : caption;
}

/**
 * @param {Row} row
 * @param {number} longest
 * @param {(ops: string[]) => void} select
 */
function kernelRow(row, longest, select) {
  const cell = (/** @type {Node | string} */ content) => h("td", {}, content);
  const cells = [cell(row.name), cell(row.schedule), cell(byteSize(row.bytes))];
  if (row.problem) {
    cells.push(h("td.gk-problem", { colSpan: MEASURED_COLUMNS }, row.problem));
  } else {
    const bar = timeBar(row.total_us, row.spread_us * row.count, longest);
    const time = row.includes_host ? `${duration(row.time_us)} with Python's` : duration(row.time_us);
    cells.push(cell(row.gb_per_s?.toFixed(1) ?? ""), cell(time), cell(`× ${row.count}`), cell(bar));
  }
  return h("tr", { title: row.ops.join(", "), onclick: () => select(row.ops.slice(0, 1)) }, ...cells);
}
