// What the user sets off: each runs once at a time, and keeps its outcome with its view.

import { askAgain } from "./answers.js";
import { callApi, urlOf } from "./api.js";
import { param } from "./link.js";
import { changed, scratch, state } from "./state.js";

/**
 * @param {string} name
 * @returns {Action}
 */
export function action(name) {
  const id = `${param("site")} ${name}`;
  /** @type {Scratch<{error?: Error}>} */
  const outcome = scratch(`outcome ${id}`);

  /** @param {() => Promise<unknown>} work It gives `false` if it left things undone. */
  async function run(work) {
    if (state.running.has(id)) return;
    state.running.add(id);
    outcome.set(undefined);
    changed();
    try {
      if ((await work()) !== false) outcome.set({});
    } catch (error) {
      outcome.set({ error: /** @type {Error} */ (error) });
    }
    state.running.delete(id);
    changed();
  }

  const error = outcome.get()?.error;
  return { run, isRunning: state.running.has(id), isDone: outcome.get() !== undefined && !error, error };
}

/**
 * Ends only once the page shows the result. A request whose answer is lost may have worked too.
 * @template Body
 * @param {string} method
 * @param {string} path
 * @param {{query?: Query, body?: object}} [parts]
 * @returns {Promise<Body>}
 */
export async function change(method, path, { query, body } = {}) {
  try {
    /** @type {Body} */
    const answer = await callApi(urlOf(path, query), { method, body });
    await askAgain();
    return answer;
  } catch (error) {
    askAgain();
    throw error;
  }
}
