// The phone page. It opens with no connection, from what it kept of its last visit.
import { $, notice, show } from "../common/dom.js";
import { AirCard } from "./air.js";
import { dropErased, startContributing } from "./contribute.js";
import { offerErasure } from "./data.js";
import { Place } from "./place.js";
import { openKeptSite } from "./site.js";
import { Updates } from "./updates.js";
import { showWanted } from "./wanted.js";
import { WarningsCard } from "./warnings.js";

// Without the worker the page still queues, but cannot be opened offline, or show warnings.
navigator.serviceWorker?.register("worker.js", { scope: "phone" }).catch(() => {});

const site = await openKeptSite((why) => show($("air-problem"), notice(why, "warning")));
const place = new Place(site, { onChange: draw, onFound });
const updates = new Updates(site, place, draw);
const air = new AirCard(site, place, updates);
const warnings = new WarningsCard(site, place);
const takesPhotos = startContributing(site);

function draw() {
  air.draw();
  warnings.draw();
}

function onFound(cell) {
  updates.refresh();
  if (takesPhotos) showWanted(cell);
}

offerErasure(site.deployment, () => {
  dropErased();
  warnings.onErased();
  show($("wanted"));
  draw();
});
warnings.start();
place.start();
updates.start();
setInterval(() => document.hidden || draw(), 1000);
draw();
