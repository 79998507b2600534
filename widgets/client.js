// Asking Python. Answers are kept until the compilation changes, so a step that was seen needs no round trip.

export class Client {
  /** @type {Map<string, {resolve: (answer: any) => void, reject: (error: Error) => void}>} */
  #waiting = new Map();
  /** @type {Map<string, Promise<any>>} */
  #answers = new Map();

  /** @param {any} model */
  constructor(model) {
    this.model = model;
  }

  /** @param {{id: string, answer?: any, error?: string}} reply */
  receive(reply) {
    const waiting = this.#waiting.get(reply.id); // another view of the widget may have asked
    this.#waiting.delete(reply.id);
    if (reply.error) waiting?.reject(new Error(reply.error));
    else waiting?.resolve(reply.answer);
  }

  /** @param {string} ask @param {...any} args @returns {Promise<any>} */
  ask(ask, ...args) {
    const id = Math.random().toString(36);
    this.model.send({ id, ask, arguments: args });
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  /** @param {string} ask @param {...any} args @returns {Promise<any>} */
  get(ask, ...args) {
    const key = JSON.stringify([ask, ...args]);
    const answer = this.#answers.get(key) ?? this.ask(ask, ...args);
    this.#answers.set(key, answer);
    answer.catch(() => this.#answers.delete(key));
    return answer;
  }

  /** @param {{tab: string, step: number, listing: any, view: any} | null} first what came with the widget's state */
  reset(first) {
    this.#answers.clear();
    if (!first) return;
    this.#answers.set(JSON.stringify(["listing", first.tab]), Promise.resolve(first.listing));
    this.#answers.set(JSON.stringify(["view", first.tab, first.step, ""]), Promise.resolve(first.view));
  }
}
