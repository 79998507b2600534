// The entry point of an exported page. The page itself holds the state, and the answers that Python would give.

import { App } from "./app.js";

/** @param {{state: Record<string, any>, answers: [any[], any][]}} saved @returns {import("./types.js").Model} */
function savedModel({ state, answers }) {
  const known = new Map(answers.map(([question, answer]) => [JSON.stringify(question), answer]));
  const events = new EventTarget();
  /** @param {string} name @param {unknown} [detail] */
  const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));
  /** Any saved picture of a step that has a node serves as its neighbourhood. @param {string} tab @param {number} step @param {string} name */
  const holding = (tab, step, name) =>
    answers.find(
      ([question, { answer }]) =>
        question[1] === tab &&
        question[2] === step &&
        !question[3].mode &&
        answer?.pictures[0].nodes.some((/** @type {{name: string}} */ node) => node.name === name),
    )?.[1];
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
      const reply = known.get(JSON.stringify([ask, ...args])) ?? holding(args[0], args[1], args[2]?.around);
      emit("msg:custom", {
        id,
        ...(reply ?? { error: "This page does not hold that; the notebook can show it." }),
      });
    },
  };
}

const data = document.querySelector("script[type='application/json']")?.textContent ?? "";
document.body.append(new App(savedModel(JSON.parse(data))).element);
