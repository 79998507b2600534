// Files, to and from the computer that the browser is on.

/** @import { App } from "./app.js" */

import { h } from "./dom.js";

const MAX_UPLOAD_MEGABYTES = 7; // in base64 this is just under the 10 MB that Jupyter takes in one message
const DOWNLOAD_MILLISECONDS = 60_000; // how long the browser has to start a download

/**
 * Ask Python for a file, and let the browser save it.
 * @param {App} app
 * @param {string} ask
 * @param {...any} args
 */
export function download(app, ask, ...args) {
  app.attempt(async () => {
    const { name, data } = await app.client.ask(ask, ...args);
    const bytes = Uint8Array.from(atob(data), (char) => char.charCodeAt(0));
    const href = URL.createObjectURL(new Blob([bytes]));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MILLISECONDS);
  });
}

/**
 * Let the user choose a file, and send Python its name, its contents in base64, and `args`.
 * @param {App} app
 * @param {string} ask
 * @param {...any} args
 */
export function upload(app, ask, ...args) {
  app.attempt(async () => {
    const file = await chooseFile();
    if (!file) return;
    if (file.size > MAX_UPLOAD_MEGABYTES * 1e6) {
      const advice = "Put it where Python can read it, and give its path.";
      throw new Error(`${file.name} is over ${MAX_UPLOAD_MEGABYTES} MB. ${advice}`);
    }
    await app.client.ask(ask, file.name, await readBase64(file), ...args);
  });
}

/** @returns {Promise<File | undefined>} undefined if the user cancels */
function chooseFile() {
  return new Promise((resolve) => {
    const input = h("input", { type: "file" });
    input.onchange = () => resolve(input.files[0]);
    input.oncancel = () => resolve(undefined);
    input.click();
  });
}

/**
 * @param {File} file
 * @returns {Promise<string>}
 */
function readBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => {
      const [_header, base64 = ""] = String(reader.result).split(",");
      resolve(base64);
    };
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
