// Asking Python. Answers are cached until the compilation changes, so a step that was seen needs no round trip.

/** @import { Model, Overview } from "./types.js" */

export class Client {
  /** @type {Map<string, {resolve: (answer: any) => void, reject: (error: Error) => void}>} by request id */
  #pending = new Map();
  /** @type {Map<string, Promise<any>>} by the question, as JSON */
  #cache = new Map();

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
  }

  /** @param {{id: string, answer?: any, error?: string}} reply */
  receive(reply) {
    const request = this.#pending.get(reply.id);
    if (!request) return; // another view of the widget asked
    this.#pending.delete(reply.id);
    if (reply.error) request.reject(Object.assign(new Error(reply.error), reply));
    else request.resolve(reply.answer);
  }

  /**
   * Send a request. If Python refuses, the promise is rejected with an Error that has the reply's fields.
   * @param {string} ask
   * @param {...any} args
   * @returns {Promise<any>}
   */
  ask(ask, ...args) {
    const id = String(Math.random()); // a counter would clash with another view's
    return new Promise((resolve, reject) => {
      this.#pending.set(id, { resolve, reject });
      this.model.send({ id, ask, arguments: args });
    });
  }

  /**
   * Like `ask`, for a question that changes nothing. Its answer is cached, and an error is not.
   * @param {string} ask
   * @param {...any} args
   * @returns {Promise<any>}
   */
  get(ask, ...args) {
    const key = JSON.stringify([ask, ...args]);
    const answer = this.#cache.get(key) ?? this.ask(ask, ...args);
    this.#cache.set(key, answer);
    answer.catch(() => this.#cache.delete(key));
    return answer;
  }

  /**
   * Forget the answers that a new compilation has made stale.
   * @param {Overview["first"]} first the answers that came with the widget's state
   * @param {{isEdit: boolean}} change
   */
  reset(first, { isEdit }) {
    for (const key of this.#cache.keys()) {
      const isStillValid = isEdit && survivesEdit(JSON.parse(key));
      if (!isStillValid) this.#cache.delete(key);
    }
    if (first) {
      this.#cache.set(JSON.stringify(["listing", first.tab]), Promise.resolve(first.listing));
      this.#cache.set(JSON.stringify(["view", first.tab, first.step, {}]), Promise.resolve(first.view));
    }
  }
}

/**
 * An edit leaves the planner's steps as they are, and the picture of the ops that they are played on.
 * @param {any[]} question
 */
function survivesEdit([ask, tab, _step, options]) {
  if (tab !== "split") return false;
  return ask === "listing" || (ask === "view" && !options.mode);
}
