// The bar on top of every screen.

import { h } from "./core/dom.js";
import { switchLanguage, t } from "./core/language.js";
import { linkWith } from "./core/link.js";
import { signOut } from "./core/session.js";
import { state } from "./core/state.js";
import { switchTheme } from "./core/theme.js";
import { button, iconButton, viewLink } from "./parts/controls.js";

/**
 * @param {SiteContext} context
 * @param {boolean} isSigningIn
 */
export function masthead({ sites }, isSigningIn) {
  const logo = h("img", { src: "assets/icon.svg", alt: "", width: 26, height: 26 });
  // The other language is named in its own script, for users who cannot read the current one.
  const other = state.language === "zh" ? { name: "English", lang: "en" } : { name: "中文", lang: "zh-CN" };
  const signIn = !isSigningIn && viewLink(linkWith({ screen: "sign-in" }), { class: "button" }, t("Sign in"));
  return h(
    "header",
    { class: "masthead" },
    viewLink(linkWith({}, (name) => name === "site"), { class: "brand", "aria-label": "hitmeter" }, logo, h("span", {}, "hitmeter")),
    sites && viewLink(linkWith({ screen: "sites" }), { id: "to-sites" }, t("Sites")),
    h("a", { href: "docs" }, "API"),
    button(other.name, switchLanguage, { id: "language", class: "quiet", lang: other.lang }),
    iconButton("theme", t("Switch between light and dark"), switchTheme),
    state.key ? iconButton("leave", t("Sign out"), signOut) : signIn,
  );
}
