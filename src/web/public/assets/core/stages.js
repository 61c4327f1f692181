// Converts between a funnel's stages and the text that the API uses for them.

/**
 * @param {string} stage `page:PATTERN`, `event:NAME` or `goal:NAME`, in any letter case.
 * @returns {Stage}
 */
export function parseStage(stage) {
  const colon = stage.indexOf(":");
  return { kind: stage.slice(0, colon).trim().toLowerCase(), target: stage.slice(colon + 1).trim() };
}

/** @param {Stage} stage */
export const formatStage = ({ kind, target }) => `${kind}:${target.trim()}`;
