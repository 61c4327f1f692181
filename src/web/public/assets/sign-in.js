// The form that asks for a key.

import { storeKey } from "./api.js";
import { html } from "./dom.js";

/**
 * @param {string | undefined} refusal Why the last key did not do.
 * @param {() => void} signedIn
 */
export function signIn(refusal, signedIn) {
  // A header cannot carry other characters; spaces pasted around the key are dropped.
  const shape = { pattern: "\\s*[ -~]*[!-~]\\s*", title: "A key has only ASCII letters, digits and punctuation." };
  const key = html("input", { id: "key", type: "password", required: true, autocomplete: "current-password", ...shape });
  const remember = html("input", { type: "checkbox" });

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    storeKey(key.value.trim(), remember.checked);
    signedIn();
  }

  return html(
    "form",
    { id: "sign-in", class: "card", onsubmit: submit },
    html("h1", {}, "Sign in"),
    html("p", {}, "Use a site's read key, or the admin key that hitmeter showed at its first start."),
    html("label", { for: "key" }, "Key"),
    key,
    refusal && html("p", { class: "problem", role: "alert" }, refusal),
    html("label", { class: "check" }, remember, "Stay signed in on this device"),
    html("button", { class: "primary" }, "Sign in"),
  );
}
