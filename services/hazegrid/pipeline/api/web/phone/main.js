// The phone page. It opens with no connection, from what it kept of its last visit.
import { pause } from "../common/api.js";
import { $, notice, show } from "../common/dom.js";
import { keep, recall } from "../common/storage.js";
import { describeSite } from "../common/site.js";
import { Air } from "./air.js";
import { startContributing } from "./contribute.js";
import { showWanted } from "./wanted.js";

const TIMEOUT = 1500;

// Without the worker the page still queues, but cannot be opened offline.
navigator.serviceWorker?.register("worker.js", { scope: "phone" }).catch(() => {});

const site = recall("site") ?? {};
const explain = (why) => site.deployment || show($("air-problem"), notice(why, "warning"));
const described = describeSite(explain).then((fresh) => keep("site", Object.assign(site, fresh)));
await (site.deployment ? Promise.race([described, pause(TIMEOUT)]) : described);

startContributing(site.deployment);
$("locate").disabled = false;
new Air(site, showWanted).start();
