// Turns a picture into an upload, with the time and place at which it was really taken.
import { now } from "../common/api.js";
import { exactPosition } from "../common/position.js";
import { MINUTE, iso } from "../common/format.js";
import { t } from "../common/i18n.js";
import { readExif } from "./exif.js";
import { shrink } from "./shrink.js";

const JUST_NOW = 5 * MINUTE;
const MAX_BYTES = 64_000_000;

// The photo is held as bytes, since Safari cannot always store a Blob.
const upload = async ({ jpeg, view }, fields) => ({
  kind: "photo",
  bytes: await jpeg.arrayBuffer(),
  view,
  fields,
});
const hereAndNow = async () => ({ time: iso(now()), ...(await exactPosition()) });

// `framedAt` is the fix from before the shutter: a second one may fail, and must not cost the photo.
export async function fromViewfinder(frame, framedAt) {
  const time = iso(now());
  return upload(await shrink(frame), { time, ...(await exactPosition().catch(() => framedAt)) });
}

// `cameraOpened` is when the phone's own camera was asked for; null for a file from the gallery.
// The upload, or the error, has the file's `fileName`, and a `view` if the browser can decode it.
export async function fromFile(file, cameraOpened) {
  const small = await shrink(file).catch(() => null);
  const which = { fileName: file.name, view: small?.view };
  try {
    return { ...(await uploadOf(file, small, cameraOpened)), ...which };
  } catch (failure) {
    throw Object.assign(failure, which);
  }
}

async function uploadOf(file, small, cameraOpened) {
  const { isJpeg, time, place } = await readExif(file);
  // A gallery dates its copy of an old photo to the moment it is picked, so EXIF takes precedence.
  const isNew = time
    ? Math.abs(Date.now() - Date.parse(time)) < JUST_NOW
    : cameraOpened !== null && file.lastModified >= cameraOpened - 2000;
  const photo = small && (isJpeg || isNew) ? small : { jpeg: file };
  if (photo.jpeg.size > MAX_BYTES)
    throw new Error(t("This file is over {size} MB. Take a new photo instead.", { size: MAX_BYTES / 1e6 }));
  if (isNew) return upload(photo, place ? { time: iso(now()), ...place } : await hereAndNow());
  // The server reads more formats than a browser does, and reads their EXIF more thoroughly.
  if (photo !== small) return upload(photo, {});
  if (time && place) return upload(small, { time, ...place });
  // The server tests these in the same order, so every format gets the same reason.
  throw new Error(
    place
      ? t("The photo does not say when it was taken. Take a new one.")
      : t("The photo does not say where it was taken. Take a new one."),
  );
}
