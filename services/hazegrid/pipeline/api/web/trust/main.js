// The trust page: a plain answer first, and then the tests, forecasts, sources and stations.
import { presentTime } from "../common/age.js";
import { address, now, request } from "../common/api.js";
import { $, notice, show } from "../common/dom.js";
import { calendar } from "../common/format.js";
import { t } from "../common/i18n.js";
import { openSite } from "../common/site.js";
import { showAnswer } from "./answer.js";
import { showCameras } from "./cameras.js";
import { showFeeds } from "./feeds.js";
import { showForecasts } from "./forecasts.js";
import { showFuser } from "./fuser.js";
import { showPhotos } from "./photos.js";
import { showRecord } from "./record.js";
import { StationList } from "./stations.js";

const [REFRESH, TIMEOUT] = [15_000, 10_000];

show($("notices"), notice(t("Loading…")));
const { deployment, region, scales } = await openSite((why) =>
  show($("notices"), notice(why, "warning")),
);
const dates = calendar(region.timezone);
const scale = scales.find(({ name }) => name === region.scale);
const stationList = new StationList(region.name, dates, scale);
const fetchJson = (path, query) => request(address(path, query), { timeout: TIMEOUT });
const ownRegion = ({ regions }) => regions.find(({ name }) => name === region.name);

// All that the page was set up from. It changes if the server restarts on other data.
function setup(server) {
  const { title, timezone, simulated, retired, scale } = ownRegion(server) ?? {};
  const names = server.regions.map(({ name }) => name);
  return JSON.stringify([server.live, names, title, timezone, simulated, retired, scale]);
}

// Unfolds and scrolls to the address's anchor, which the browser cannot do while the page is empty.
function goToAnchor() {
  const target = $(location.hash.slice(1));
  for (let node = target; node; node = node.parentElement)
    if (node.matches("details")) node.open = true;
  target?.scrollIntoView();
}

let shown = null; // the last answer, its city, and when they were fetched

async function refresh() {
  const server = shown ? await fetchJson("v1/regions") : deployment;
  if (setup(server) !== setup(deployment)) return location.reload();
  const trust = await fetchJson("v1/trust", { region: region.name });
  const latest = Date.parse(ownRegion(server).latest);
  const present = region.retired ? latest : presentTime(deployment, latest);
  const city = { ...region, live: deployment.live, scale, dates, latest, present };
  const isFirst = !shown;
  shown = { trust, city, time: now() };
  showAnswer(trust, city);
  showRecord(trust.record, dates);
  showForecasts(trust.forecasts, city);
  showFuser(trust.fuser, dates);
  showFeeds(trust.feeds);
  showPhotos(trust.photos);
  showCameras(trust.cameras, city);
  show($("age"), t("Updated on {time}.", { time: dates.moment(shown.time) }));
  show($("notices"));
  $("results").hidden = false;
  if (isFirst) goToAnchor();
  await stationList.refresh(trust);
  if (isFirst && location.hash === "#stations") goToAnchor(); // the page has grown to allow it
}

function showFailure({ message: reason }) {
  const text = t("These figures are not being updated: {reason}.", { reason });
  const since = shown && t("Updated on {time}.", { time: dates.moment(shown.time) });
  show($("notices"), notice([text, " ", since], "warning"));
}

// Waits for the next refresh. A tab that comes back into view may have slept for hours.
const nextTurn = () =>
  new Promise((resolve) => {
    setTimeout(resolve, REFRESH);
    document.onvisibilitychange = () => document.hidden || resolve();
  });

show($("title"), t("Can I trust the map of {city}?", { city: region.title }));
addEventListener("hashchange", goToAnchor);
for (;;) {
  await refresh().catch(showFailure);
  await nextTurn();
}
