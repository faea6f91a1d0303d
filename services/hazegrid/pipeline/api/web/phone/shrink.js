// Makes a photo small enough for a weak signal. The copy is upright, and has no EXIF.

// The server measures a photo at 360 × 270 pixels, so this size loses little.
const LONG_SIDE = 1280;
const QUALITY = 0.92;
const VIEW_SIDE = 480;

function resized(picture, scale) {
  const canvas = document.createElement("canvas");
  canvas.width = Math.max(Math.round(picture.width * scale), 1);
  canvas.height = Math.max(Math.round(picture.height * scale), 1);
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, 0, 0, canvas.width, canvas.height);
  return canvas;
}

// Shrinks by halves. In one large step, some browsers skip pixels, which would look like contrast.
function fitted(picture, side) {
  const scale = Math.min(side / Math.max(picture.width, picture.height), 1);
  return scale < 0.5 ? fitted(resized(picture, 0.5), side) : resized(picture, scale);
}

// From a file or a video, gives a JPEG to send and a small `view` to frame the next photo by.
export async function shrink(source) {
  // The server ignores colour profiles, so they are ignored here too.
  const picture = await createImageBitmap(source, { colorSpaceConversion: "none" });
  const canvas = fitted(picture, LONG_SIDE);
  picture.close();
  const jpeg = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", QUALITY));
  return { jpeg, view: fitted(canvas, VIEW_SIDE).toDataURL("image/jpeg", 0.7) };
}
