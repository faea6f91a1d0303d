// This phone's tokens, and requests that carry one. All its tabs share them.
//
// `device` holds the token in use. `former` lists those that the operator revoked or that await
// erasure: each is the only means to erase what was sent with it. The server keeps a copy of them
// all in a cookie, which outlasts Safari's clearing of what scripts have stored.
import { request } from "../common/api.js";
import { keep, recall } from "../common/storage.js";

const COOKIE = "v1/devices/cookie/tokens";
const MAX_IN_COOKIE = 50;
const TIMEOUT = 30_000;

let registering = null;
let inCookie = null; // the token in use, once this page has saved it there
let untilErased = new AbortController();

const current = () => recall("device")?.token;
export const hasToken = () => Boolean(current());
export const formerTokens = () => recall("former") ?? [];
export const allTokens = () => [...formerTokens(), current()].filter(Boolean);
export const bearer = (token) => ({ Authorization: `Bearer ${token}` });

// The era is an id that changes at each erasure. Nothing from an earlier era may be sent or stored.
export const era = () => recall("era");

export function retireToken() {
  if (current()) keep("former", [...new Set(allTokens())]);
  keep("device", null);
}

export function forgetToken(token) {
  const rest = formerTokens().filter((each) => each !== token);
  keep("former", rest.length ? rest : null);
}

export function abortRequests() {
  untilErased.abort();
  untilErased = new AbortController();
}

// Restores any token that is in the cookie but missing from localStorage.
export async function recoverTokens() {
  const began = era();
  const { tokens } = await request(COOKIE, { cache: "no-store" }).catch(withoutCookie);
  const lost = tokens.filter((token) => !allTokens().includes(token));
  if (began !== era() || !lost.length) return;
  if (!current() && !recall("erasing")) keep("device", { token: lost.pop() });
  if (lost.length) keep("former", [...lost, ...formerTokens()]);
}

export function saveTokens() {
  const body = JSON.stringify({ tokens: allTokens().slice(-MAX_IN_COOKIE) });
  const headers = { "Content-Type": "application/json" };
  return request(COOKIE, { method: "PUT", headers, body }).catch(withoutCookie);
}

// A proxy that does not pass the route on must not stop contributions or erasures.
function withoutCookie(failure) {
  if (failure.isTransient) throw failure;
  return { tokens: [] };
}

// The server stores nothing until the token is used.
async function register() {
  if (!formerTokens().length) await recoverTokens();
  if (current()) return;
  const { token } = await request("v1/devices", { method: "POST" });
  if (!current()) keep("device", { token }); // another tab may have been quicker
}

async function tokenInUse() {
  if (!current()) await (registering ??= register().finally(() => (registering = null)));
  const token = current();
  if (token !== inCookie) {
    await recoverTokens()
      .then(saveTokens)
      .then(() => (inCookie = token))
      .catch(() => {}); // the next request tries again
  }
  return token;
}

// Sends a request with this phone's token. An erasure aborts the request at any stage.
export async function asDevice(path, { timeout = TIMEOUT, ...options } = {}) {
  const [began, erased] = [era(), untilErased.signal];
  const attempt = async (mayRenew) => {
    const token = await tokenInUse();
    if (erased.aborted || began !== era()) throw new Error("erased");
    const ending = new AbortController();
    const end = () => ending.abort();
    const timer = setTimeout(end, timeout);
    erased.addEventListener("abort", end);
    try {
      const headers = { ...options.headers, ...bearer(token) };
      return await request(path, { ...options, headers, signal: ending.signal });
    } catch (failure) {
      if (failure.status !== 401 || !mayRenew) throw failure;
      if (token === current()) retireToken(); // the operator has revoked it
    } finally {
      clearTimeout(timer);
      erased.removeEventListener("abort", end);
    }
    return attempt(false);
  };
  return attempt(true);
}
