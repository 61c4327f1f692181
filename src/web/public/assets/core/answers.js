// The answers on show. A view asks its questions each time it is drawn, and gets only what was
// answered to that very question under the present key. What is no longer asked is dropped.

import { ApiError, callApi, urlOf } from "./api.js";
import { changed, state } from "./state.js";

const TIMEOUT_MS = 60_000;
/** All answers are renewed together, so that no panel is ahead of another. */
const ROUND_MS = { hurried: 3_000, least: 10_000, most: 60_000 };
/** A round waits this many times as long as the slowest answer took, to spare a large site's server. */
const PAUSE_FACTOR = 20;

/** @typedef {{url: string, answer: Answered<any>, tookMs: number, loading?: AbortController}} Entry */

/** @type {Map<string, Entry>} */
const entries = new Map();
/** @type {Map<string, string>} The questions of this drawing, with their URLs. */
let asked = new Map();
let entriesKey = state.key;
let roundStartedAt = performance.now();
let isHurried = false;

/**
 * @template Body
 * @param {string} path
 * @param {Query} [query]
 * @param {string} [question] Names a question whose URL moves with the clock, so that its answer stays until the next comes.
 * @returns {Answered<Body>}
 */
export function ask(path, query, question) {
  const url = urlOf(path, query);
  asked.set(question ?? url, url);
  return entries.get(question ?? url)?.answer ?? {};
}

/**
 * @template Body, Shaped
 * @param {Answered<Body>} answer
 * @param {(body: Body) => Shaped} shape
 * @returns {Answered<Shaped>}
 */
export const mapAnswer = ({ body, error }, shape) => ({ body: body && shape(body), error });

/** Somebody is waiting for a change, so the next round comes soon. */
export function hurry() {
  isHurried = true;
}

/** An error that should pass, of any question so far in this drawing. */
export const outage = () => [...asked.keys()].map((question) => entries.get(question)?.answer.error).find((error) => error?.isPassing);

/**
 * Draws, and then fetches what the drawing lacked.
 * @param {() => void} draw
 */
export function answering(draw) {
  if (entriesKey !== state.key) entries.clear();
  entriesKey = state.key;
  asked = new Map();
  isHurried = false;
  draw();

  for (const [question, entry] of entries) {
    if (asked.has(question)) continue;
    entry.loading?.abort();
    entries.delete(question);
  }
  for (const [question, url] of asked) {
    const entry = entries.get(question) ?? { url: "", answer: {}, tookMs: 0 };
    if (entry.url === url) continue;
    entry.url = url;
    entries.set(question, entry);
    load(entry);
    // New figures beside old ones would disagree.
    if (performance.now() - roundStartedAt > ROUND_MS.hurried) queueMicrotask(startRound);
  }
}

/** After a change, even an answer that is on its way may be from before it. */
export const askAgain = () => Promise.all([...entries.values()].map(load));

/** @param {Entry} entry */
async function load(entry) {
  entry.loading?.abort();
  const loading = (entry.loading = new AbortController());
  const startedAt = performance.now();
  const signal = AbortSignal.any([loading.signal, AbortSignal.timeout(TIMEOUT_MS)]);
  /** @type {Answered<unknown>} */
  let answer;
  try {
    answer = { body: await callApi(entry.url, { signal }) };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // The last answer to this question is still that, and the page says that it may be old.
    answer = { body: error.isPassing ? entry.answer.body : undefined, error };
  }
  if (loading.signal.aborted) return;
  Object.assign(entry, { answer, loading: undefined, tookMs: performance.now() - startedAt });
  changed();
}

function startRound() {
  roundStartedAt = performance.now();
  for (const entry of entries.values()) {
    const { error } = entry.answer;
    const isFinal = error && ["key_required", "forbidden", "query_too_large"].includes(error.code ?? "");
    if (!entry.loading && !isFinal) load(entry);
  }
}

function pauseMs() {
  const all = [...entries.values()];
  if (all.some(({ answer }) => answer.error?.status === 429)) return ROUND_MS.most / 2;
  if (all.some(({ answer }) => answer.error?.isPassing)) return ROUND_MS.least;
  const slowest = Math.max(0, ...all.map((entry) => entry.tookMs));
  return isHurried ? ROUND_MS.hurried : Math.min(ROUND_MS.most, Math.max(ROUND_MS.least, PAUSE_FACTOR * slowest));
}

// A tab that nobody is looking at asks nothing, and catches up when it is shown.
setInterval(() => !document.hidden && performance.now() - roundStartedAt > pauseMs() && startRound(), 500);
document.addEventListener("visibilitychange", () => document.hidden || startRound());
addEventListener("online", startRound);
