// What the script's own tag says.

export const script = /** @type {HTMLScriptElement} */ (document.currentScript);
export const { site = "", params } = script.dataset;

/** How the document was loaded. Its figures fill in as the load goes on. */
export const load = /** @type {PerformanceNavigationTiming} */ (performance.getEntriesByType("navigation")[0] || {});
