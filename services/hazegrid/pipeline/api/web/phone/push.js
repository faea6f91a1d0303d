// The browser's side of Web Push: whether it can be used, its permission, and its subscription.
import { t } from "../common/i18n.js";

const TIMEOUT = 30_000;

const REFUSED = t(
  "Notifications are not allowed for this site, so warnings cannot reach you. Allow them in the browser’s site settings, and try again.",
);
const NO_SERVICE = t(
  "The browser could not set up notifications. Check the connection, leave private browsing, and try again.",
);

// Returns the reason why this browser cannot get warnings, or null if it can.
export function whyNoPush() {
  if (!isSecureContext)
    return t("Warnings need this page’s https:// address. Ask whoever runs this map for it.");
  if (navigator.serviceWorker && window.PushManager && window.Notification) return null;
  // Only Apple's browsers have `standalone`, and it is true in an app on the Home Screen.
  if (navigator.standalone === false && navigator.maxTouchPoints > 0)
    return t("On an iPhone or iPad, warnings need this page on your Home Screen. Tap Share, then “Add to Home Screen”, and open it from there.");
  return t("This browser cannot show warnings. Update it, or try another.");
}

export const whyNotAllowed = () => (Notification.permission === "granted" ? null : REFUSED);

// Call this directly from a tap, or Safari will not ask.
export async function askPermission() {
  if ((await Notification.requestPermission()) !== "granted") throw new Error(REFUSED);
}

export async function browserSubscription() {
  const registration = await navigator.serviceWorker?.getRegistration();
  return (await registration?.pushManager?.getSubscription()) ?? null;
}

export const unsubscribe = async () => (await browserSubscription())?.unsubscribe();

function bytesOf(base64url) {
  const text = atob(base64url.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(text, (character) => character.charCodeAt(0));
}

async function subscribeWith(applicationServerKey) {
  const { pushManager } = await navigator.serviceWorker.ready;
  const existing = await pushManager.getSubscription();
  // A subscription takes pushes only from the key that it was made for.
  const key = new Uint8Array(existing?.options.applicationServerKey ?? 0);
  if (key.join() === applicationServerKey.join()) return existing;
  await existing?.unsubscribe();
  return pushManager.subscribe({ userVisibleOnly: true, applicationServerKey });
}

// Returns the browser's subscription for the server's key, and makes one if need be.
export async function subscribe(publicKey) {
  const late = new Promise((_, reject) => setTimeout(reject, TIMEOUT));
  const subscription = await Promise.race([subscribeWith(bytesOf(publicKey)), late]).catch(() => {
    throw new Error(NO_SERVICE);
  });
  return subscription.toJSON();
}
