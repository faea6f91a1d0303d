// Finds the phone's position, or throws an error whose message its owner can act on.
import { number, t } from "./i18n.js";

const MAX_CONTRIBUTION_METRES = 1000; // the worst accuracy allowed for a photo or report
const MAX_CELL_METRES = 5000; // and for showing one cell's air as that of the visitor

const REASONS = {
  1: t("Location is refused for this site. Allow it in the browser’s site settings (the icon beside the address), and try again."),
  2: t("The phone could not find where it is. Turn on location, or step outside, and try again."),
  3: t("Finding your location took too long. Try again, outside or by a window."),
};

export const INSECURE = t(
  "This page came over plain HTTP, so the browser will not give it your location or the camera. Use its https:// address, or ask whoever runs this map to set one up.",
);

const inKm = (metres) => ({ km: number(metres / 1000, metres < 9950 ? 1 : 0) });

export function position() {
  return new Promise((resolve, reject) => {
    if (!isSecureContext) throw new Error(INSECURE);
    navigator.geolocation.getCurrentPosition(
      ({ coords }) =>
        resolve({ lat: coords.latitude, lon: coords.longitude, metres: coords.accuracy }),
      ({ code }) => reject(new Error(REASONS[code])),
      { enableHighAccuracy: true, maximumAge: 30_000, timeout: 30_000 },
    );
  });
}

export async function exactPosition() {
  const { lat, lon, metres } = await position();
  if (metres <= MAX_CONTRIBUTION_METRES) return { lat, lon };
  throw new Error(
    t("Your location is known only to {km} km, which could put this in the wrong place. Turn on precise location, and try again.", inKm(metres)),
  );
}

// Says whether a position `picksCell` in a region. `doubt` is a sentence to show, if there is any.
export function precisionOf({ metres }, { cell_km }) {
  if (metres <= 1000 * cell_km) return { picksCell: true, doubt: null };
  const picksCell = metres <= MAX_CELL_METRES;
  const doubt = picksCell
    ? t("Your location is known only to {km} km, so the air where you are may differ.", inKm(metres))
    : t("Your location is known only to {km} km, which is too rough to tell the air where you are. Turn on precise location, or choose your place on the map.", inKm(metres));
  return { picksCell, doubt };
}

export async function isAllowed() {
  const permission = await navigator.permissions?.query({ name: "geolocation" }).catch(() => null);
  return permission?.state === "granted";
}
