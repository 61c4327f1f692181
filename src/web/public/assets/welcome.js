// For a site with no page view yet: the line to paste.

import { html, replace } from "./dom.js";

/** @returns {Panel} */
export function welcome() {
  const snippet = html("code", { id: "snippet" });
  const command = html("code");
  const copy = html("button", { type: "button", class: "primary", onclick: copySnippet }, "Copy");
  const element = html(
    "section",
    { id: "welcome", class: "card" },
    html("h2", {}, "Add one line to your site"),
    html("p", {}, "Paste it into the <head> of every page. It sets no cookie and stores nothing in the browser."),
    html("div", { class: "snippet" }, snippet, copy),
    html("p", { class: "live", role: "status" }, "Waiting for the first page view"),
    html("p", { class: "aside" }, "Or start from your access logs: ", command),
  );

  async function copySnippet() {
    getSelection()?.selectAllChildren(snippet);
    // The clipboard exists only on HTTPS and localhost; elsewhere the selection has to do.
    copy.textContent = isSecureContext ? await navigator.clipboard.writeText(snippet.innerText).then(() => "Copied", () => "Selected") : "Selected";
  }

  /** @param {View} view */
  function update({ site: { site } }) {
    const named = site !== "default";
    const line = `<script defer src="${new URL("script.js", document.baseURI)}"${named ? ` data-site="${site}"` : ""}></script>`;
    // Writing it again at each poll would drop the user's selection.
    if (snippet.textContent === line) return;
    replace(snippet, line);
    replace(command, `hitmeter import ${named ? `--site ${site} ` : ""}access.log`);
    replace(copy, "Copy");
  }

  return { element, update };
}
