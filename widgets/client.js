// Asking Python. Answers are kept until the compilation changes, so a step that was seen needs no round trip.

export class Client {
  /** @type {Map<string, {resolve: (answer: any) => void, reject: (error: Error) => void}>} */
  #waiting = new Map();
  /** @type {Map<string, Promise<any>>} */
  #answers = new Map();

  /** @param {import("./types.js").Model} model */
  constructor(model) {
    this.model = model;
  }

  /** @param {{id: string, answer?: any, error?: string}} reply */
  receive(reply) {
    const waiting = this.#waiting.get(reply.id); // another view of the widget may have asked
    this.#waiting.delete(reply.id);
    if (reply.error) waiting?.reject(Object.assign(new Error(reply.error), reply));
    else waiting?.resolve(reply.answer);
  }

  /** @param {string} ask @param {...any} args @returns {Promise<any>} */
  ask(ask, ...args) {
    const id = Math.random().toString(36);
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      this.model.send({ id, ask, arguments: args });
    });
  }

  /** @param {string} ask @param {...any} args @returns {Promise<any>} */
  get(ask, ...args) {
    const key = JSON.stringify([ask, ...args]);
    const answer = this.#answers.get(key) ?? this.ask(ask, ...args);
    this.#answers.set(key, answer);
    answer.catch(() => this.#answers.delete(key));
    return answer;
  }

  /**
   * @param {import("./types.js").Overview["first"]} first what came with the widget's state
   * @param {boolean} isEdit an edit leaves the planner's steps, and the picture that they are played on
   */
  reset(first, isEdit) {
    for (const key of this.#answers.keys()) {
      const [ask, tab, , look] = JSON.parse(key);
      if (!(isEdit && tab === "split" && (ask === "listing" || (ask === "view" && !look.mode))))
        this.#answers.delete(key);
    }
    if (!first) return;
    this.#answers.set(JSON.stringify(["listing", first.tab]), Promise.resolve(first.listing));
    this.#answers.set(JSON.stringify(["view", first.tab, first.step, {}]), Promise.resolve(first.view));
  }
}
