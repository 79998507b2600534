// The entry point of an exported page. The page itself holds the state, and the answers that Python would give.

import { App } from "./app.js";

/** @param {{state: Record<string, any>, answers: [unknown, unknown][]}} saved @returns {import("./types.js").Model} */
function savedModel({ state, answers }) {
  const known = new Map(answers.map(([question, answer]) => [JSON.stringify(question), answer]));
  const events = new EventTarget();
  /** @param {string} name @param {unknown} [detail] */
  const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));
  return {
    get: (name) => state[name],
    set(name, value) {
      state[name] = value;
      emit(`change:${name}`);
    },
    save_changes() {},
    on: (name, listener) =>
      events.addEventListener(name, (event) => listener(/** @type {CustomEvent} */ (event).detail)),
    send({ id, ask, arguments: args }) {
      const answer = known.get(JSON.stringify([ask, ...args]));
      emit(
        "msg:custom",
        answer ? { id, answer } : { id, error: "This page does not hold that view; the notebook can draw it." },
      );
    },
  };
}

const data = document.querySelector("script[type='application/json']")?.textContent ?? "";
document.body.append(new App(savedModel(JSON.parse(data))).element);
