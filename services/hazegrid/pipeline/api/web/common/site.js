// What every page starts with: the server's description of itself, and the region to show.
import { address, get, pause } from "./api.js";
import { mappedCells } from "./boundary.js";
import { $, html } from "./dom.js";
import { keep, recall } from "./storage.js";
import { capital } from "./format.js";

export const asked = new URLSearchParams(location.search);

// Fetches the regions and scales, retrying until there is a region. `onWait` is called with the
// reason for each delay.
export async function describeSite(onWait) {
  for (;;) {
    try {
      const [deployment, { scales }] = await Promise.all([get("v1/regions"), get("v1/scales")]);
      if (deployment.regions.length) return { deployment, scales };
      onWait("Waiting for the first region…");
      await pause(1000);
    } catch (failure) {
      onWait(`No map: ${failure.message}. Trying again…`);
      await pause(failure.wait || 3000);
    }
  }
}

export function chooseRegion({ regions }) {
  const named = (wanted) => regions.find(({ name }) => name === wanted);
  const last = named(recall("region"));
  const region = named(asked.get("region")) ?? (last && !last.retired ? last : regions[0]);
  const select = $("region");
  select.replaceChildren(
    ...regions.map(({ name, retired }) =>
      html("option", { value: name }, capital(name), retired && " (retired)"),
    ),
  );
  select.value = region.name;
  select.hidden = regions.length < 2;
  select.onchange = () => {
    keep("region", select.value);
    location.assign(address(location.pathname, { region: select.value }));
  };
  for (const link of document.querySelectorAll("nav a"))
    link.search = address("", { region: region.name });
  document.title = `${capital(region.name)} · ${document.title}`;
  return region;
}

export function regionAt({ regions }, { lat, lon }) {
  const holds = (region) => {
    const { bbox, cell_degrees, columns, rows } = region;
    const [[west, south, east, north], [width, height]] = [bbox, cell_degrees];
    if (!(west <= lon && lon <= east && south <= lat && lat <= north)) return false;
    const row = Math.min(Math.floor((lat - south) / height), rows - 1);
    const column = Math.min(Math.floor((lon - west) / width), columns - 1);
    return mappedCells(region)[row * columns + column];
  };
  // As on the server, a real region is preferred, and then the one with smaller cells.
  return regions
    .filter((region) => !region.retired && holds(region))
    .sort((a, b) => a.simulated - b.simulated || a.cell_km - b.cell_km)[0];
}
