// The key that the user signed in with, kept in step between tabs.

import { dropPrivateParameters, guardLink } from "./link.js";
import { clearScratch, state } from "./state.js";

const ITEM = "hitmeter-key " + location.pathname;
/** A key in another tab's session storage can be reached only by a message. */
const signOuts = new BroadcastChannel(ITEM);
let ending = new AbortController();

/** Aborts when the key changes, so that no answer to the old one arrives. */
export const sessionSignal = () => ending.signal;

/**
 * @param {string} key
 * @param {boolean} remember Keep it after the tab is closed.
 */
export function signIn(key, remember) {
  forget();
  (remember ? localStorage : sessionStorage).setItem(ITEM, key);
  state.isKeyRefused = false;
  takeStoredKey();
}

export function signOut() {
  leave();
  signOuts.postMessage(null);
}

export function dropRefusedKey() {
  // The key for all tabs may be another one, and still good.
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(ITEM) === state.key) storage.removeItem(ITEM);
  }
  state.isKeyRefused = true;
  followStorage();
}

function forget() {
  sessionStorage.removeItem(ITEM);
  localStorage.removeItem(ITEM);
}

function leave() {
  if (!state.key) return;
  forget();
  takeStoredKey();
  dropPrivateParameters();
}

/** For a key that changes without the user signing in here. */
function followStorage() {
  takeStoredKey();
  guardLink();
}

function takeStoredKey() {
  const key = sessionStorage.getItem(ITEM) ?? localStorage.getItem(ITEM) ?? undefined;
  if (key === state.key) return;
  state.key = key;
  ending.abort();
  ending = new AbortController();
  clearScratch();
}

followStorage();
signOuts.onmessage = leave;
addEventListener("pageshow", followStorage);
addEventListener("storage", (event) => {
  if (event.key === ITEM && event.oldValue === state.key && event.newValue === null) leave();
  else followStorage();
});
