// Files, to and from the computer that the browser is on.

import { h } from "./dom.js";

const MAX_UPLOAD = 7e6; // in base64 this is just under the 10 MB that Jupyter takes in one message

/** @param {{name: string, data: string}} file its data in base64 */
export function download({ name, data }) {
  const href = URL.createObjectURL(new Blob([Uint8Array.from(atob(data), (char) => char.charCodeAt(0))]));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Let the user choose a file. @returns {Promise<[string, string] | null>} its name, and its data in base64 */
export async function chooseFile() {
  const input = h("input", { type: "file" });
  await new Promise((resolve) => Object.assign(input, { onchange: resolve, oncancel: resolve }).click());
  const [file] = input.files;
  if (!file) return null;
  if (file.size > MAX_UPLOAD)
    throw new Error(`${file.name} is over 7 MB. Put it where Python can read it, and give its path.`);
  const reader = new FileReader();
  await new Promise((onload, onerror) => Object.assign(reader, { onload, onerror }).readAsDataURL(file));
  return [file.name, String(reader.result).split(",")[1] ?? ""];
}
