// The map page. It connects the controls, the data and the parts that draw.
import { hoursBehind } from "../common/age.js";
import { $, show } from "../common/dom.js";
import { calendar } from "../common/format.js";
import { asked } from "../common/i18n.js";
import { scaleChoice } from "../common/levels.js";
import { openSite } from "../common/site.js";
import { openAddress, writeAddress } from "./address.js";
import { Connection } from "./connection.js";
import { Curve } from "./curve.js";
import { PageData } from "./data.js";
import { showDownloads } from "./downloads.js";
import { Grid } from "./grid.js";
import { latestOnly } from "./latest.js";
import { Layers } from "./layers.js";
import { LOCATE, locate } from "./locate.js";
import { showMeans } from "./means.js";
import { showPanel } from "./panel.js";
import { Period } from "./period.js";
import { Search } from "./search.js";
import { showStatus } from "./status.js";
import { Timeline } from "./timeline.js";
import { viewOf } from "./view.js";

const SLOW = 1000; // an hour that takes longer to come is said to be loading

const site = await openSite((why) => show($("state"), why));
const { deployment, region } = site;
const [grid, dates] = [new Grid(region), calendar(region.timezone)];

// What the visitor has chosen. At most one of `cell` and `district` is set.
const chosen = {
  cell: null,
  district: null,
  scale: scaleChoice($("scale"), site, onScale),
  timeline: new Timeline(dates, onTime),
  period: new Period(dates, grid, onTime),
};
const actions = {
  choose: (cell) => choose({ cell }),
  chooseDistrict: (district) => choose({ district }),
  go(time) {
    chosen.period.close();
    return chosen.timeline.go(time);
  },
};

const drawSoon = latestOnly(draw, 100);
const data = new PageData(site, grid, chosen, drawSoon);
const connection = new Connection(site, data, tick);
const layers = new Layers(site, grid, actions.choose);
const curve = new Curve(actions.go);
const search = new Search(grid, actions);
let view = null; // what was last drawn
let movedAt = 0; // when another time was last chosen

function draw() {
  view = viewOf({ ...site, grid, dates }, chosen, data);
  layers.show(view);
  curve.show(view);
  search.offer(view);
  (view.days ? showMeans : showPanel)(view, actions);
  showDownloads(view);
  tick();
}

function tick() {
  if (!view) return;
  if (view.behind !== hoursBehind(deployment, view.latest)) return draw();
  const isLoading = data.isLoadingHour && Date.now() - movedAt > SLOW;
  showStatus({ ...view, isLoading, received: data.received, connected: connection.isUp });
}

const writeAddressSoon = latestOnly(() => writeAddress(region, grid, chosen), 500);

function choose({ cell = null, district = null }) {
  Object.assign(chosen, { cell, district });
  show($("locate-problem"));
  layers.mark(chosen);
  draw();
  data.loadPlace();
  writeAddressSoon();
}

// Resolves once the chosen hour is shown.
async function onTime() {
  movedAt = Date.now();
  chosen.period.follow(chosen.timeline);
  await data.loadTime();
  draw();
  writeAddressSoon();
}

function onScale() {
  draw();
  data.loadTime(); // for the index, and the chances of that scale's levels
}

$("layers").onchange = () => {
  draw();
  data.loadPoints();
};
$("period").onchange = data.loadPlace;
$("locate").onclick = () => locate(site, grid, actions.choose);
$("locate").disabled = false;
$("close").onclick = () => {
  choose({});
  $("map").focus({ preventScroll: true });
};
draw();
setInterval(tick, 1000);
await data.start();
connection.start();
if (asked.has(LOCATE)) $("locate").click();
await openAddress(site, grid, chosen, data, choose);
