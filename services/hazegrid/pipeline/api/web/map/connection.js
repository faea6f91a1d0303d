// Keeps the page in step with the server. Whatever may have changed while the stream was closed is
// loaded again, and so, at intervals, is what the stream does not announce.
import { HOUR, MINUTE } from "../common/format.js";
import { describeSite } from "../common/site.js";
import { latestOnly } from "./latest.js";
import { Stream } from "./stream.js";

const MIN_CHECK_GAP = 2000;

// What the page was built from. If any of it changes, the page is loaded again.
function settingsOf({ deployment, region, scales }) {
  const { earliest, latest, credits, ...settings } = region ?? {};
  return JSON.stringify([deployment.live, settings, scales]);
}

export class Connection {
  #stream;

  constructor(site, data, onChange) {
    Object.assign(this, { site, data });
    let isFirst = true;
    this.#stream = new Stream(site.region.name, {
      onOpen: async () => {
        data.expectWholeMap();
        onChange();
        if (isFirst) return void (isFirst = false);
        await this.#checkSite();
        data.reload();
      },
      onLoss: () => {
        isFirst = false;
        onChange();
        this.#checkSite(); // a server that has lost this region refuses its stream
      },
      onTile: (tile) => data.takeTile(tile),
      onAlert: data.loadPoints,
    });
  }

  get isUp() {
    return this.#stream.isUp;
  }

  start() {
    if (!this.site.region.retired) this.#stream.start();
    setInterval(() => document.hidden || this.#poll(), MINUTE);
  }

  async #poll() {
    await this.#checkSite();
    const { region, deployment } = this.site;
    const lead = Date.parse(region.latest) - this.data.live.metadata?.start;
    if (this.isUp && lead > (deployment.live ? 0 : HOUR)) this.#stream.reopen();
    else this.data.poll();
  }

  // This also sets the page's clock by the server's.
  #checkSite = latestOnly(async () => {
    const current = await describeSite(this.site.region.name).catch(() => null);
    if (!current?.region) return; // the server is away, or is still starting
    if (settingsOf(current) !== settingsOf(this.site)) return location.reload();
    Object.assign(this.site.region, current.region);
  }, MIN_CHECK_GAP);
}
