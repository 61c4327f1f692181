// A funnel's stages, as the API spells them.

/**
 * @param {string} stage `page:PATTERN`, `event:NAME` or `goal:NAME`, in any letter case.
 * @returns {Stage}
 */
export function parseStage(stage) {
  const colon = stage.indexOf(":");
  return { kind: stage.slice(0, colon).trim().toLowerCase(), target: stage.slice(colon + 1).trim() };
}

/** @param {Stage} stage */
export const spellStage = ({ kind, target }) => `${kind}:${target.trim()}`;
