// Finds the phone's position, or throws an error whose message its owner can act on.

const MAX_ERROR_METRES = 1000; // the worst accuracy allowed for a photo or report

const REASONS = {
  1: "Location is refused for this site. Allow it in the browser’s site settings (the icon beside the address), and try again.",
  2: "The phone could not find where it is. Turn on location, or step outside, and try again.",
  3: "Finding your location took too long. Try again, outside or by a window.",
};

export const INSECURE =
  "This page came over plain HTTP, so the browser will not give it your location or the camera. " +
  "Use its https:// address, or ask whoever runs this map to set one up.";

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
  if (metres <= MAX_ERROR_METRES) return { lat, lon };
  throw new Error(
    `Your location is known only to ${(metres / 1000).toFixed(1)} km, which could put this in the wrong place. ` +
      "Turn on precise location, and try again.",
  );
}

export async function isAllowed() {
  const permission = await navigator.permissions?.query({ name: "geolocation" }).catch(() => null);
  return permission?.state === "granted";
}
