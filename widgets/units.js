// Numbers with their units.

const SIGNIFICANT_DIGITS = 3;
const ROUNDING_ALLOWANCE = 1.0005; // 999.6 rounds to 1000, which belongs to the next unit

/** @param {number} microseconds */
export function duration(microseconds) {
  return withUnit(microseconds, ["µs", "ms", "s"]);
}

/** @param {number} bytes */
export function byteSize(bytes) {
  return withUnit(bytes, ["B", "kB", "MB", "GB"]);
}

/**
 * @param {number} value in the first unit
 * @param {string[]} units each a thousand of the one before
 */
function withUnit(value, units) {
  let scaled = value;
  let unit = 0;
  while (scaled * ROUNDING_ALLOWANCE >= 1000 && unit < units.length - 1) {
    scaled /= 1000;
    unit += 1;
  }
  return `${Number(scaled.toPrecision(SIGNIFICANT_DIGITS))} ${units[unit]}`;
}
