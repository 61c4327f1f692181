// A site's keys, and those that are of no site.

import { action, change } from "../core/actions.js";
import { ask } from "../core/answers.js";
import { h } from "../core/dom.js";
import { moment } from "../core/format.js";
import { t } from "../core/language.js";
import { scratch, state } from "../core/state.js";
import { card, whenAnswered } from "../parts/card.js";
import { askFirst } from "../parts/confirm.js";
import { button, optionsOf, select } from "../parts/controls.js";
import { draft, field, form, submitRow } from "../parts/form.js";
import { snippet } from "../parts/snippet.js";
import { recordList } from "./records.js";

/** @returns {Record<string, {name: string, help: string, isOfSite: boolean}>} */
const scopes = () => ({
  read: { name: t("Read"), help: t("Opens this site's figures, here and in the API."), isOfSite: true },
  write: { name: t("Write"), help: t("Lets your server send this site's page views, events and counts."), isOfSite: true },
  metrics: { name: t("Metrics"), help: t("Lets a monitor read the server's own metrics."), isOfSite: false },
  admin: { name: t("Admin"), help: t("Allows everything, on every site."), isOfSite: false },
});

/** @param {Settings} site */
export function keys({ site }) {
  /** @type {Answered<{keys: Key[]}>} */
  const answer = ask("admin/keys");
  /** @param {{keys: Key[]}} body */
  function show({ keys }) {
    const records = keys.filter((key) => !key.site || key.site === site).map(record);
    return recordList("key-list", [t("Key"), t("Scope"), t("Made")], records) ?? h("p", { class: "lead" }, t("This site has no keys yet."));
  }
  return [card({ id: "key-list", title: t("Keys") }, whenAnswered(answer, show)), card({ id: "new-key", title: t("New key") }, keyForm(site))];
}

/** @param {Key} key */
function record({ id, site, scope, created_at }) {
  const isOwn = state.key?.startsWith(`hm_${id}_`);
  const text = isOwn ? t("You are signed in with this key, and will be signed out. Make another admin key first.") : t("Whatever uses this key stops working. This cannot be undone.");
  const revoke = () => askFirst({ title: t("Revoke the key {id}?", { id }), text, name: isOwn ? id : undefined, verb: t("Revoke"), work: () => change("DELETE", `admin/keys/${id}`) });
  const { name } = scopes()[scope];
  return {
    name: `hm_${id}_…`,
    cells: [site ? name : t("{scope}, for all sites", { scope: name }), moment(created_at, true)],
    actions: [button(t("Revoke"), revoke, { class: "delete", "aria-label": t("Revoke the key {id}?", { id }) })],
  };
}

/** @param {string} site */
function keyForm(site) {
  const typed = draft("key", { scope: "read" });
  const { scope } = typed.values;
  const making = action("make key");
  /** @type {Scratch<string>} */
  const made = scratch("new key");
  const secret = made.get();

  async function make() {
    /** @type {{key: string}} */
    const answer = await change("POST", "admin/keys", { body: { scope, site: scopes()[scope].isOfSite ? site : undefined } });
    made.set(answer.key);
  }

  const options = optionsOf(Object.keys(scopes()), (value) => scopes()[value].name);
  return form(
    { class: "stack" },
    () => making.run(make),
    field(t("Scope"), select({ label: t("Scope"), options, chosen: scope, choose: (value) => typed.set({ scope: value }) }, { name: "scope" }), scopes()[scope].help),
    submitRow(t("Make the key"), making),
    h("div", { role: "status" }, secret && h("p", { class: "note" }, t("Copy the key now. It is never shown again."))),
    secret && snippet("secret", secret),
  );
}
