// Calls the public API, with the key that the user signed in with. Paths are relative, so the
// dashboard works under any prefix.

const KEY = "hitmeter-key " + location.pathname;
const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 when the server was not reached.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof ApiError ? error.status : undefined);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

export const storedKey = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

/**
 * @param {string} key
 * @param {boolean} remember Keep it after the tab is closed.
 */
export function storeKey(key, remember) {
  forgetKey();
  (remember ? localStorage : sessionStorage).setItem(KEY, key);
}

export function forgetKey() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Query} query
 * @param {number} [timeout]
 */
async function request(method, path, query, timeout) {
  const url = new URL(path, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) url.searchParams.set(name, String(value));
  }
  const key = storedKey();
  const response = await fetch(url, {
    method,
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    cache: "no-store",
    signal: timeout ? AbortSignal.timeout(timeout) : null,
  }).catch(() => {
    throw new ApiError(0, "hitmeter is not answering.");
  });
  if (response.ok) return response;
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.error?.message ?? `The server answered ${response.status}.`);
}

/**
 * @template Body
 * @param {string} path
 * @param {Query} [query]
 * @returns {Promise<Body>}
 */
export async function get(path, query = {}) {
  return (await request("GET", path, query, TIMEOUT_MS)).json();
}

/** @param {string} path */
export const post = (path) => request("POST", path, {});

/**
 * A plain link could not carry the key.
 * @param {Download} download
 */
export async function downloadCsv({ path, query, name }) {
  const response = await request("GET", path, { ...query, format: "csv" });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = `${query.site}-${name}-${query.from}-${query.to}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), TIMEOUT_MS);
}
