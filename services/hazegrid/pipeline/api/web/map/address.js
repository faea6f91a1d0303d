// Keeps the place and the time in the page's address, so that a view can be shared.
import { address } from "../common/api.js";
import { iso } from "../common/format.js";
import { addSiteNotice } from "../common/header.js";
import { asked, t } from "../common/i18n.js";
import { askedPosition } from "../common/site.js";

const MAX_QUOTED = 64; // characters
const quoted = (...names) => ({
  asked: names.map((name) => (asked.get(name) ?? "").slice(0, MAX_QUOTED)).join(", "),
});

let isOpened = false; // until then, the address still holds what was asked for
let first = null; // the address of the first view, which the notices are about
const notices = [];
const warn = (text) => notices.push(addSiteNotice(text));

export function writeAddress(region, grid, { cell, district, timeline, period }) {
  if (!isOpened) return;
  const place = cell === null ? { district: district?.name } : grid.placeOf(cell);
  const when = period.days ?? { time: timeline.time && iso(timeline.time) };
  const current = address(location.pathname, { region: region.name, ...place, ...when });
  history.replaceState(null, "", current);
  if (current !== (first ??= current)) notices.splice(0).forEach((each) => each.remove());
}

// Shows what the address asks for, or says why it cannot be shown.
export async function openAddress(site, grid, chosen, data, choose) {
  if (asked.get("from") || asked.get("to")) openPeriod(chosen);
  else if (asked.get("time")) await openTime(chosen, data);
  if (asked.get("lat") || asked.get("lon")) openPosition(site, grid, choose);
  else if (asked.get("district")) openDistrict(await data.districtsLoaded, choose);
  isOpened = true;
  writeAddress(site.region, grid, chosen);
}

function openPosition({ region }, grid, choose) {
  const cell = grid.cellAt(askedPosition.lat, askedPosition.lon);
  if (cell !== null) return choose({ cell });
  const values = { ...quoted("lat", "lon"), city: region.title };
  warn(t("The place “{asked}” is not on the map of {city}.", values));
}

function openDistrict(districts, choose) {
  const wanted = asked.get("district").trim().toLowerCase();
  const district = districts.find(({ name }) => name.toLowerCase() === wanted);
  if (district) choose({ district });
  else warn(t("There is no district “{asked}” on this map.", quoted("district")));
}

function openPeriod({ period, timeline }) {
  period.follow(timeline);
  if (!period.open({ from: asked.get("from"), to: asked.get("to") }))
    warn(t("There are no means for “{asked}”. This is the newest hour.", quoted("from", "to")));
}

// The server reads the time, so that a link means the same hour here as in the API.
async function openTime({ timeline }, data) {
  const query = { time: asked.get("time"), limit: 1 };
  try {
    const { time } = await data.ask("grid", query).catch((failure) => {
      if (failure.status !== 404) throw failure;
      return data.ask("forecast", query);
    });
    await timeline.go(Date.parse(time));
  } catch ({ status, message, isTransient }) {
    const values = { ...quoted("time"), reason: message };
    warn(
      isTransient
        ? t("The hour “{asked}” could not be loaded: {reason}. This is the newest hour.", values)
        : status === 422
          ? [t("“{asked}” is not a time that this page can read. This is the newest hour.", values), ` (${message})`]
          : t("There is no map for “{asked}”. This is the newest hour.", values),
    );
  }
}
