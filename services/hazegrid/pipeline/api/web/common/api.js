// Sends requests to the server, and tracks the server's clock.
import { keep, recall } from "./storage.js";

const TIMEOUT = 30_000;

// `status` is 0 if the server was not reached. `wait` is its Retry-After, in milliseconds.
class Failure extends Error {
  constructor(status, message, wait = 0) {
    super(message);
    Object.assign(this, { status, wait });
  }

  get isTransient() {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

let clockError = recall("clock") ?? 0; // kept for a page that opens offline

// The time by the server's clock. By a phone's clock that is a day behind, yesterday's map would
// look current.
export const now = () => Date.now() + clockError;

export function address(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return `${path}?${given}`.replace(/\?$/, "");
}

export async function request(path, { timeout = TIMEOUT, ...options } = {}) {
  const unreached = () => {
    throw new Failure(0, "the server cannot be reached");
  };
  const signal = AbortSignal.timeout(timeout);
  const response = await fetch(path, { cache: "no-cache", signal, ...options }).catch(unreached);
  const error = Date.parse(response.headers.get("Date")) - Date.now();
  if (!Number.isNaN(error)) clockError = Math.abs(error) > 60_000 ? error : 0;
  keep("clock", clockError || null);
  if (response.ok) return response.status === 204 ? null : response.json().catch(unreached);

  const { detail } = await response.json().catch(() => ({}));
  const after = response.headers.get("Retry-After");
  const wait = 1000 * after || Date.parse(after) - now() || 0;
  throw new Failure(response.status, detail ?? `the server answered ${response.status}`, wait);
}

export const get = (path, query) => request(address(path, query));

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
