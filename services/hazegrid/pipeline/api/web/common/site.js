// What every page starts with: the server's description of itself, and the region to show.
import { address, get, pause } from "./api.js";
import { cellAt } from "./cells.js";
import { showHeader } from "./header.js";
import { asked, language, t, wantedRegion } from "./i18n.js";

const degrees = (name) => Number(asked.get(name) || NaN);
export const askedPosition = { lat: degrees("lat"), lon: degrees("lon") };

// As the API reads a region's name.
const slug = (name) => name?.trim().toLowerCase().split(/\s+/).join("-");

// Returns the `deployment`, the page's `region` and its `scales`, and fills in the header. It
// retries until there is a region, and calls `onWait` with the reason for each delay.
export async function openSite(onWait) {
  for (;;) {
    try {
      const site = await describeSite();
      // A position picks its city, unless the address names one.
      const there = !asked.get("region") && regionAt(site.deployment, askedPosition);
      if (there && there !== site.region) return reopenFor(there);
      if (site.region) {
        showHeader(site);
        return site;
      }
      onWait(t("Waiting for the first region…"));
      await pause(1000);
    } catch (failure) {
      onWait(t("No map: {reason}. Trying again…", { reason: failure.message }));
      await pause(failure.wait || 3000);
    }
  }
}

// `isWanted` is false if the visitor asked for no region, or for one that the server lacks.
export async function describeSite(name = wantedRegion) {
  const [deployment, { scales }] = await Promise.all([
    get("v1/regions"),
    get("v1/scales", { region: name, language }),
  ]);
  const wanted = deployment.regions.find((each) => each.name === slug(name));
  return { deployment, scales, region: wanted ?? deployment.regions[0], isWanted: Boolean(wanted) };
}

// Opens this page for another region, whose catalogue and scales may differ.
export const goToRegion = (name, query = {}) =>
  location.assign(address(location.pathname, { region: name, ...query }));

// Loads the same address again for a region. The promise is never settled.
export function reopenFor({ name }) {
  location.replace(address(location.pathname, { ...Object.fromEntries(asked), region: name }));
  return new Promise(() => {});
}

export function regionAt({ regions }, position) {
  // As on the server, a real region is preferred, then one whose box holds the position, and then
  // the one with smaller cells.
  const isPastBox = ({ bbox: [, , east, north] }) => position.lon > east || position.lat > north;
  return regions
    .filter((region) => !region.retired && cellAt(region, position) !== null)
    .sort((a, b) => a.simulated - b.simulated || isPastBox(a) - isPastBox(b) || a.cell_km - b.cell_km)[0];
}
