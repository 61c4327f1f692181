// The page's one state. The address bar and all that is shown derive from it, and from the answers
// to the questions that it raises.

export const state = {
  /** The view: the site, the range, the filters and every panel's choices. */
  link: new URLSearchParams(location.search),
  /** @type {string | undefined} */
  key: undefined,
  /** The server did not know the last key. */
  isKeyRefused: false,
  /** @type {Language} */
  language: "en",
  /** @type {Map<string, unknown>} Open forms, typed text and the like. They end with their link or key. */
  scratch: new Map(),
  /** @type {Set<string>} The actions that are under way. */
  running: new Set(),
};

let draw = () => {};
let isDrawDue = false;

/** @param {() => void} listener */
export function drawWith(listener) {
  draw = listener;
  changed();
}

/** The page is drawn again before any further click or answer. */
export function changed() {
  isDrawDue = true;
  queueMicrotask(drawIfDue);
}

function drawIfDue() {
  if (!isDrawDue) return;
  isDrawDue = false;
  draw();
}

// A password manager fills and submits a form in one go, with no pause in which to draw.
for (const type of ["click", "keydown", "submit"]) addEventListener(type, drawIfDue, true);

export function clearScratch() {
  state.scratch = new Map();
  changed();
}

/**
 * A value that belongs to the present view. Setting it once that view is gone does nothing.
 * @template Value
 * @param {string} name
 * @returns {Scratch<Value>}
 */
export function scratch(name) {
  const values = state.scratch;
  return {
    get: () => (values === state.scratch ? /** @type {Value | undefined} */ (values.get(name)) : undefined),
    set(value) {
      if (values.get(name) === value) return;
      values.set(name, value);
      changed();
    },
  };
}
