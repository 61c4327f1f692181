// Light or dark: the system's, until the user switches.

const ITEM = "hitmeter-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (systemIsDark.matches ? "dark" : "light");

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(ITEM) ?? systemTheme();
}

/** Switching back to the system's theme follows the system again. */
export function switchTheme() {
  const next = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (next === systemTheme()) localStorage.removeItem(ITEM);
  else localStorage.setItem(ITEM, next);
  applyTheme();
}

applyTheme();
systemIsDark.addEventListener("change", applyTheme);
addEventListener("storage", applyTheme);
