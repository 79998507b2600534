// An exported page, which itself holds the state, and the answers that Python would give.

/** @import { Model, View } from "./types.js" */

import { App } from "./app.js";

/** @typedef {[any[], {answer?: any, error?: string}]} SavedReply a question, and Python's reply */

const NOT_SAVED = { error: "This page does not hold that; the notebook can show it." };

/**
 * Stands in for anywidget's model.
 * @implements {Model}
 */
class SavedModel {
  #events = new EventTarget();

  /**
   * @param {Record<string, any>} traits
   * @param {SavedReply[]} replies
   */
  constructor(traits, replies) {
    this.traits = traits;
    this.replies = replies;
    this.replyByQuestion = new Map(replies.map(([question, reply]) => [JSON.stringify(question), reply]));
  }

  /** @param {string} name */
  get(name) {
    return this.traits[name];
  }

  /**
   * @param {string} name
   * @param {any} value
   */
  set(name, value) {
    this.traits[name] = value;
    this.#events.dispatchEvent(new CustomEvent(`change:${name}`));
  }

  save_changes() {}

  /**
   * @param {string} eventName
   * @param {(detail: any) => void} listener
   */
  on(eventName, listener) {
    this.#events.addEventListener(eventName, (event) => listener(/** @type {CustomEvent} */ (event).detail));
  }

  /** @param {{id: string, ask: string, arguments: any[]}} request */
  send({ id, ask, arguments: args }) {
    let reply = this.replyByQuestion.get(JSON.stringify([ask, ...args]));
    if (!reply && ask === "view") reply = this.#findNeighbourhood(args);
    this.#events.dispatchEvent(new CustomEvent("msg:custom", { detail: { id, ...(reply ?? NOT_SAVED) } }));
  }

  /**
   * Any saved picture of the step that has the node `around` serves as that node's neighbourhood.
   * @param {any[]} args of a request for a view
   */
  #findNeighbourhood([tab, step, { around }]) {
    for (const [question, reply] of this.replies) {
      const [savedAsk, savedTab, savedStep, savedOptions] = question;
      if (savedAsk !== "view" || savedTab !== tab || savedStep !== step || savedOptions.mode) continue;
      /** @type {View | undefined} */
      const view = reply.answer;
      if (view?.pictures[0].nodes.some((node) => node.name === around)) return reply;
    }
    return undefined;
  }
}

/** @param {string} id */
function textOf(id) {
  return document.getElementById(id)?.textContent ?? "";
}

/** An exported page calls this, by name, after the bundle's code. */
export function openSavedPage() {
  const traits = JSON.parse(textOf("state"));
  const answerLines = textOf("answers").trim().split("\n");
  const replies = answerLines.map((line) => JSON.parse(line));
  document.body.append(new App(new SavedModel(traits, replies)).element);
}
