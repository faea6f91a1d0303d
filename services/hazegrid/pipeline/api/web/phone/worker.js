// Lets the phone page open with no connection. It keeps the page's files, and no API answer.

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

addEventListener("install", (event) => event.waitUntil(keepPage().then(() => skipWaiting())));
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => {
  const [url] = event.request.url.split(/[?#]/);
  if (url === PAGE || url.startsWith(FILES)) event.respondWith(answer(url));
});
