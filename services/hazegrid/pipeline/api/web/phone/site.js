// The server's description of itself and of the page's city, which is kept for opening offline.
import { pause } from "../common/api.js";
import { showHeader } from "../common/header.js";
import { asked, wantedRegion } from "../common/i18n.js";
import { describeSite, openSite } from "../common/site.js";
import { keep, recall } from "../common/storage.js";

const TIMEOUT_IF_KEPT = 1500;

// Returns nothing unless the kept description has the wanted city. Release 0.1.0 kept no titles.
function keptSite() {
  const kept = recall("site");
  const name = wantedRegion ?? kept?.region?.name;
  const region = kept?.deployment.regions.find((each) => each.name === name);
  return region?.title && { ...kept, region, isWanted: true, isKept: true };
}

async function openWith(kept) {
  const fresh = await Promise.race([describeSite().catch(() => null), pause(TIMEOUT_IF_KEPT)]);
  const site = fresh?.region ? fresh : kept;
  showHeader(site);
  return site;
}

// Does what `openSite` does, but does not wait long for a server that has answered before.
export async function openKeptSite(onWait) {
  const kept = keptSite();
  const site = await (kept ? openWith(kept) : openSite(onWait));
  keep("site", site);
  // A reload, or a copied address, then leads to the same city.
  if (site.isWanted || !asked.get("region")) changeQuery({ region: site.region.name });
  return site;
}

// Sets parameters in the page's address, without loading it. A value of null removes one.
export function changeQuery(changes) {
  const here = new URL(location);
  for (const [name, value] of Object.entries(changes))
    if (value === null) here.searchParams.delete(name);
    else here.searchParams.set(name, value);
  history.replaceState(null, "", here);
}

// What the page is built on when it loads. The rest of a description is read at each use.
const basisOf = ({ deployment: { live, read_only }, region, scales }) =>
  JSON.stringify([
    [live, read_only, scales],
    ["name", "title", "scale", "bbox", "cell_km", "retired"].map((field) => region?.[field]),
  ]);

// Updates `site` in place. If the server now has other settings or cities, the page loads again.
export async function refreshSite(site) {
  const fresh = await describeSite(asked.get("region") || site.region.name);
  keep("site", fresh);
  if (basisOf(fresh) === basisOf(site)) Object.assign(site, fresh, { isKept: false });
  else if (!document.querySelector("dialog[open]")) location.reload();
}
