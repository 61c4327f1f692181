// Actions that the user starts, such as saving a form. An action cannot run twice at once, and its
// result is forgotten when the view changes.

import { refreshAll } from "./answers.js";
import { callApi, urlOf } from "./api.js";
import { param } from "./link.js";
import { changed, localState, state } from "./state.js";

/**
 * The action of this name on the current site: its state, and `run`, which starts it.
 * @param {string} name
 * @returns {Action}
 */
export function action(name) {
  const id = `${param("site")} ${name}`;
  /** @type {LocalState<{error?: Error}>} */
  const outcome = localState(`outcome ${id}`);

  /** @param {() => Promise<unknown>} work Resolves to `false` if the action is not finished, as when it waits for a confirmation. */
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
 * Sends a change, and resolves once the page shows its effect. A failure refreshes the page too,
 * because a request whose answer was lost may have succeeded.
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
    await refreshAll();
    return answer;
  } catch (error) {
    refreshAll();
    throw error;
  }
}
