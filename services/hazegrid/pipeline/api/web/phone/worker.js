// The phone page's service worker. It keeps the page's files, and no API answer, so that the page
// opens with no connection. It also shows the warnings that the server pushes.

const CACHE = "hazegrid-phone";
const TIMEOUT = 4000;
const PAGE = new URL("phone", location).href;
const FILES = new URL("page/", location).href;
const NAMED_IN_STYLES = ["page/common/languages.svg"];

async function keepPage() {
  const [cache, page] = await Promise.all([caches.open(CACHE), fetch(PAGE)]);
  const files = (await page.text()).match(/(?<=")page\/[^"]+/g);
  await cache.addAll([PAGE, ...new Set([...files, ...NAMED_IN_STYLES])]);
}

// The network comes first, so that an upgrade shows at once.
async function answer(url) {
  const cache = await caches.open(CACHE);
  const fresh = fetch(url).then(async (response) => {
    if (response.ok) await cache.put(url, response.clone());
    return response;
  });
  const kept = await cache.match(url);
  if (!kept) return fresh;
  const slow = new Promise((resolve) => setTimeout(resolve, TIMEOUT, kept));
  return Promise.race([
    fresh.then(
      (response) => (response.ok ? response : kept),
      () => kept,
    ),
    slow,
  ]);
}

// A repeat has the same tag, so it replaces the first without a sound.
function showWarning({ id, title, body, url, language, time }) {
  const page = new URL(url, PAGE);
  page.searchParams.set("place", "saved"); // the warning is not about where the phone is now
  return registration.showNotification(title, {
    body,
    tag: id,
    renotify: false,
    lang: language,
    timestamp: Date.parse(time) || Date.now(),
    icon: "page/phone/icon-192.png",
    data: { url: page.origin === location.origin ? page.href : PAGE },
  });
}

async function openPage(url) {
  const open = (await clients.matchAll({ type: "window" })).find((each) => each.url === url);
  return open ? open.focus() : clients.openWindow(url);
}

// Tells the server of a subscription that the browser replaced while the page was closed. A worker
// cannot read localStorage, so the token comes from the cookie. If this fails, the page renews it.
async function resubscribe({ oldSubscription, newSubscription }) {
  const { tokens } = await (await fetch("v1/devices/cookie/tokens")).json();
  if (!tokens.length) return;
  const headers = { Authorization: `Bearer ${tokens.at(-1)}`, "Content-Type": "application/json" };
  const saved = await fetch("v1/subscription", { headers });
  if (!saved.ok) return;
  const { region, lat, lon, level, quiet, language } = await saved.json();
  const push = newSubscription ?? (await registration.pushManager.subscribe(oldSubscription.options));
  const body = JSON.stringify({ region, lat, lon, level, quiet, language, push });
  await fetch("v1/subscription", { method: "PUT", headers, body });
}

addEventListener("install", (event) => event.waitUntil(keepPage().then(() => skipWaiting())));
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => {
  const [url] = event.request.url.split(/[?#]/);
  if (url === PAGE || url.startsWith(FILES)) event.respondWith(answer(url));
});

addEventListener("push", (event) => event.waitUntil(showWarning(event.data.json())));
addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(openPage(event.notification.data.url));
});
addEventListener("pushsubscriptionchange", (event) => event.waitUntil(resubscribe(event)));
