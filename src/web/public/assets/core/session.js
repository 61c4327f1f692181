// The key that the user signed in with, synchronised between tabs.

import { dropPrivateParameters, hideIfSeenWithOtherKey } from "./link.js";
import { clearLocalState, state } from "./state.js";

const ITEM = "hitmeter-key " + location.pathname;
/** Tells other tabs to sign out, since their session storage is out of reach. */
const signOuts = new BroadcastChannel(ITEM);
let ending = new AbortController();

/** Aborts when the key changes, so that no answer for the old key arrives. */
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

/** Forgets the current key, which the server does not know. */
export function dropRefusedKey() {
  // Local storage may hold a different key that is still valid, so only this key is removed.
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

/** Signs this tab out, without telling other tabs. */
function leave() {
  if (!state.key) return;
  forget();
  takeStoredKey();
  dropPrivateParameters();
}

/** Adopts a key that changed in storage, such as by signing in on another tab. */
function followStorage() {
  takeStoredKey();
  hideIfSeenWithOtherKey();
}

function takeStoredKey() {
  const key = sessionStorage.getItem(ITEM) ?? localStorage.getItem(ITEM) ?? undefined;
  if (key === state.key) return;
  state.key = key;
  ending.abort();
  ending = new AbortController();
  clearLocalState();
}

followStorage();
signOuts.onmessage = leave;
addEventListener("pageshow", followStorage);
addEventListener("storage", (event) => {
  if (event.key === ITEM && event.oldValue === state.key && event.newValue === null) leave();
  else followStorage();
});
