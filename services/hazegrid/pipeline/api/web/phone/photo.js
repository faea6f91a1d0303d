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
export async function fromFile(file, cameraOpened) {
  const exif = await readExif(file);
  // A gallery dates its copy of an old photo to the moment it is picked, so EXIF takes precedence.
  const isNew = exif?.time
    ? Math.abs(Date.now() - Date.parse(exif.time)) < JUST_NOW
    : cameraOpened !== null && file.lastModified >= cameraOpened - 2000;
  const small = (exif || isNew) && (await shrink(file).catch(() => null));
  if (!small) {
    // The server reads more formats than a browser does, and their EXIF too.
    if (file.size > MAX_BYTES)
      throw new Error(t("This file is over {size} MB. Take a new photo instead.", { size: MAX_BYTES / 1e6 }));
    return upload({ jpeg: file }, isNew ? await hereAndNow() : {});
  }
  if (isNew)
    return upload(small, exif?.place ? { time: iso(now()), ...exif.place } : await hereAndNow());
  if (exif.time && exif.place) return upload(small, { time: exif.time, ...exif.place });
  throw new Error(
    exif.time
      ? t("The photo does not say where it was taken. Take a new one.")
      : t("The photo does not say when it was taken. Take a new one."),
  );
}
