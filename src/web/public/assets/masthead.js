// The bar on top of every screen: the name, the theme switch and the way in or out.

import { html, iconButton } from "./dom.js";

const THEME = "hitmeter-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (systemIsDark.matches ? "dark" : "light");

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? systemTheme();
}

// Switching back to the system's theme follows the system again.
function switchTheme() {
  const next = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (next === systemTheme()) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}

/** @param {HTMLElement} account */
export function masthead(account) {
  applyTheme();
  systemIsDark.addEventListener("change", applyTheme);
  return html(
    "header",
    { class: "masthead" },
    html("a", { class: "brand", href: "./" }, html("img", { src: "assets/icon.svg", alt: "", width: 26, height: 26 }), "hitmeter"),
    html("a", { href: "docs" }, "API"),
    iconButton("theme", "Switch between light and dark", switchTheme),
    account,
  );
}
