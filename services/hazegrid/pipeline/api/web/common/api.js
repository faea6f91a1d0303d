// Sends requests to the server, and tracks the server's clock.
import { language, t } from "./i18n.js";
import { keep, recall } from "./storage.js";

const TIMEOUT = 30_000;
const CLOCK_TOLERANCE = 60_000;

const CAUSES = {
  0: t("the server cannot be reached"),
  404: t("there is nothing to show"),
  422: t("the server refused the request"),
  429: t("too many requests were sent"),
  503: t("the server is busy"),
};

// `status` is 0 if the server was not reached. `wait` is its Retry-After, in milliseconds. `detail`
// is the server's own explanation, which is always English.
class Failure extends Error {
  constructor(status, detail, wait = 0) {
    const cause = CAUSES[status] ?? t("the server answered {status}", { status });
    super((language.startsWith("en") && detail) || cause);
    Object.assign(this, { status, detail, wait });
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
    throw new Failure(0);
  };
  const [signal, sent] = [AbortSignal.timeout(timeout), Date.now()];
  const response = await fetch(path, { cache: "no-cache", signal, ...options }).catch(unreached);
  const error = Date.parse(response.headers.get("Date")) - Date.now();
  // An answer that waited while the device slept would set the clock back by as long.
  if (!Number.isNaN(error) && Date.now() - sent < CLOCK_TOLERANCE)
    clockError = Math.abs(error) > CLOCK_TOLERANCE ? error : 0;
  keep("clock", clockError || null);
  if (response.ok) return response.status === 204 ? null : response.json().catch(unreached);

  const { detail } = await response.json().catch(() => ({}));
  const after = response.headers.get("Retry-After");
  const wait = 1000 * after || Date.parse(after) - now() || 0;
  throw new Failure(response.status, detail, wait);
}

export const get = (path, query) => request(address(path, query));

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
