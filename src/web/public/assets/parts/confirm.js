// The dialog that asks for confirmation before something is destroyed.

import { action } from "../core/actions.js";
import { ApiError } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { localState } from "../core/state.js";
import { actionButton, button } from "./controls.js";
import { draft, field, form } from "./form.js";
import { errorNote } from "./problem.js";

/** @returns {LocalState<Confirmation & {id: number}>} */
const pending = () => localState("confirmation");
let asked = 0;

/**
 * Opens the dialog, which runs the confirmation's `work` if the user agrees.
 * @param {Confirmation} confirmation
 */
export const confirmFirst = (confirmation) => pending().set({ ...confirmation, id: ++asked });

/**
 * Tries a change, and asks for confirmation if the server says that it would delete data. Resolves to whether the change was made.
 * @param {Omit<Confirmation, "work">} question
 * @param {(query: Query) => Promise<unknown>} work
 */
export async function confirmIfDataIsLost(question, work) {
  const view = pending();
  try {
    await work({});
    return true;
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 409 && error.message.includes("confirm=true"))) throw error;
    view.set({ ...question, work: () => work({ confirm: "true" }), id: ++asked });
    return false;
  }
}

export function confirmationDialog() {
  const question = pending();
  const confirmation = question.get();
  const close = () => question.set(undefined);
  /** @param {HTMLDialogElement} dialog */
  function effect(dialog) {
    if (confirmation && !dialog.open) dialog.showModal();
    if (!confirmation) dialog.close();
  }
  const label = confirmation && "confirmation-title";
  return h("dialog", { class: "card", "aria-labelledby": label, effect, oncancel: close }, confirmation && questionForm(confirmation, close));
}

/**
 * @param {Confirmation & {id: number}} confirmation
 * @param {() => void} close
 */
function questionForm({ id, title, text, verb, name, isHarmless, work }, close) {
  const typing = draft(`confirmation ${id}`, { confirmation: "" });
  const confirming = action(`confirmation ${id}`);
  const isConfirmed = name === undefined || typing.values.confirmation.trim() === name;
  const submit = () => isConfirmed && confirming.run(() => work().then(close));
  const nameField = name !== undefined && field(t("Type {name} to go on", { name }), h("input", { ...typing.bind("confirmation"), autocomplete: "off", autocapitalize: "off" }));
  return form(
    { class: "stack" },
    submit,
    h("h2", { id: "confirmation-title" }, title),
    h("p", {}, text),
    nameField,
    h("div", { class: "submit" }, errorNote(confirming.error), button(t("Cancel"), close), actionButton(verb, confirming, { class: isHarmless ? "primary" : "danger", "aria-disabled": !isConfirmed })),
  );
}
