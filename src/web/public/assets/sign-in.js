// The form that asks for a key.

import { focusWhenNew, h } from "./core/dom.js";
import { t } from "./core/language.js";
import { linkWith, open, param } from "./core/link.js";
import { signIn } from "./core/session.js";
import { state } from "./core/state.js";
import { button, viewLink } from "./parts/controls.js";
import { checkbox, draft, field, form } from "./parts/form.js";
import { restrictedSite } from "./site-context.js";

/** @param {SiteContext} context */
export function needsKey(context) {
  const { overview, listing } = context;
  const screen = param("screen");
  const isDenied = overview.error?.code === "key_required" || (overview.error?.code === "forbidden" && !restrictedSite(context));
  const lacksAdminKey = screen !== undefined && (!state.key || listing.error?.code === "forbidden");
  return state.isKeyRefused || isDenied || lacksAdminKey || screen === "sign-in";
}

/** @param {SiteContext} context */
export function signInForm({ name, overview }) {
  const typed = draft("sign-in", { key: "", remember: false });
  // A header cannot carry other characters. Spaces pasted around the key are dropped.
  const shape = { pattern: "\\s*[ -~]*[!-~]\\s*", title: t("A key has only ASCII letters, digits and punctuation.") };

  function submit() {
    if (param("screen") === "sign-in") open(linkWith({ screen: undefined }), { replace: true });
    signIn(typed.values.key.trim(), typed.values.remember);
  }

  function goBack() {
    state.isKeyRefused = false;
    open(linkWith({ screen: undefined }));
  }

  const isOtherSite = overview.error?.code === "forbidden";
  const wrongScope = state.key && (isOtherSite ? t("This key does not open this site.") : t("Only the admin key opens the settings."));
  const refusal = state.isKeyRefused ? t("hitmeter does not know this key.") : wrongScope;
  return form(
    { id: "sign-in", class: "card stack", autocomplete: "on" },
    submit,
    h("h1", {}, t("Sign in")),
    h("p", {}, t("Use a site's read key, or the admin key that hitmeter showed at its first start.")),
    field(t("Key"), h("input", { id: "key", type: "password", required: true, autocomplete: "current-password", ...shape, ...typed.bind("key"), effect: focusWhenNew })),
    refusal && h("p", { class: "problem", role: "alert" }, refusal),
    checkbox(t("Stay signed in on this device"), typed.bind("remember")),
    h("button", { class: "primary" }, t("Sign in")),
    isOtherSite && name && viewLink(new URLSearchParams(), {}, t("Open the key's own site")),
    overview.body && button(t("Back to the figures"), goBack, { class: "link" }),
  );
}
