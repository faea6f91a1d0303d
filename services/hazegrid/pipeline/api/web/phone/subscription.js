// This phone's one subscription to warnings, on the server and in the browser.
//
// The page keeps a copy with its `endpoint`. That copy says what the visitor wants, so the
// subscription can be renewed if the browser replaces it or the server drops it.
import { get } from "../common/api.js";
import { language } from "../common/i18n.js";
import { keep, recall } from "../common/storage.js";
import { asDevice, era, hasToken, recoverTokens } from "./device.js";
import { browserSubscription, subscribe, unsubscribe, whyNotAllowed } from "./push.js";

const PATH = "v1/subscription";

export const subscription = () => recall("subscription");

const unlessAbsent = (failure) => (failure.status === 404 ? null : Promise.reject(failure));

// Returns null if the server sends no pushes.
export const fetchKey = () => get("v1/push").then(({ public_key }) => public_key, unlessAbsent);

// Runs one change at a time, in all tabs. `change` returns the subscription to keep.
function inTurn(change) {
  const began = era();
  const checkEra = () => {
    if (began !== era()) throw new Error("erased");
  };
  return navigator.locks.request("subscription", async () => {
    try {
      checkEra();
      const changed = await change(checkEra);
      checkEra();
      keep("subscription", changed);
    } catch (failure) {
      // After an erasure, the browser must not keep what this change may have made.
      if (began !== era()) await unsubscribe();
      else throw failure;
    }
  });
}

async function put({ region, lat, lon, level, quiet }, push) {
  const body = JSON.stringify({ region, lat, lon, level, quiet, language, push });
  const headers = { "Content-Type": "application/json" };
  const saved = await asDevice(PATH, { method: "PUT", headers, body });
  return { ...saved, endpoint: push.endpoint, pageLanguage: language };
}

// `wanted` has a cell's `region`, `lat` and `lon`, the `level` and any `quiet` hours.
export const saveSubscription = (wanted) =>
  inTurn(async (checkEra) => {
    const push = await subscribe((await get("v1/push")).public_key);
    checkEra();
    return put(wanted, push);
  });

export const endSubscription = () =>
  inTurn(async () => {
    await asDevice(PATH, { method: "DELETE" });
    await unsubscribe().catch(() => {}); // nothing will be sent to it
    return null;
  });

// Brings the server, the browser and the page's copy into agreement.
export const renewSubscription = (publicKey) =>
  inTurn(async (checkEra) => {
    const kept = subscription();
    if (!kept && !(await browserSubscription())) return null;
    if (!hasToken()) await recoverTokens();
    const onServer = hasToken() ? await asDevice(PATH).catch(unlessAbsent) : null;
    // The server drops a subscription that its push service has ended, so that one is of no use.
    if (!onServer) await unsubscribe();
    const wanted = kept ?? onServer;
    if (!wanted || whyNotAllowed()) return wanted ?? null;
    const push = await subscribe(publicKey);
    checkEra();
    const isSame = onServer && wanted.endpoint === push.endpoint && wanted.pageLanguage === language;
    return isSame ? wanted : put(wanted, push);
  });
