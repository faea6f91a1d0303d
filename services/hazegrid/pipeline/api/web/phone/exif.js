// Reads when and where a photo was taken, since shrinking it loses that.

const HEAD_BYTES = 256_000;
const END_BYTES = 1_000_000;
const TAGS = { exif: 0x8769, gps: 0x8825, taken: 0x9003, offset: 0x9011 };
const GPS = { northOrSouth: 1, lat: 2, eastOrWest: 3, lon: 4 };
// The first eight bytes of EXIF data, as two big-endian numbers, for each byte order.
const TIFF_HEADERS = [[0x49492a00, 0x08000000], [0x4d4d002a, 0x00000008]];

// Gives `time` in ISO 8601 and `place`, each only if it is there.
export async function readExif(file) {
  const head = new DataView(await file.slice(0, HEAD_BYTES).arrayBuffer());
  const isJpeg = head.byteLength >= 2 && head.getUint16(0) === 0xffd8;
  const tiff = isJpeg ? unlessDamaged(() => findTiff(head)) : await searchForTiff(file);
  return {
    isJpeg,
    time: tiff && unlessDamaged(() => timeIn(tiff)),
    place: tiff && unlessDamaged(() => placeIn(tiff)),
  };
}

function unlessDamaged(read) {
  try {
    return read();
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

function findTiff(head) {
  for (let at = 2; head.getUint8(at) === 0xff; at += 2 + head.getUint16(at + 2)) {
    const isExif = head.getUint8(at + 1) === 0xe1 && head.getUint32(at + 4) === 0x45786966;
    if (isExif) return new Tiff(new DataView(head.buffer, at + 10));
  }
}

// HEIC, PNG and WebP each wrap EXIF in their own way, but put it before or after the pixels.
async function searchForTiff(file) {
  for (const end of [file.slice(0, END_BYTES), file.slice(-END_BYTES)]) {
    const bytes = new DataView(await end.arrayBuffer());
    for (let at = 0; at + 8 <= bytes.byteLength; at++) {
      for (const header of TIFF_HEADERS) {
        if (bytes.getUint32(at) === header[0] && bytes.getUint32(at + 4) === header[1])
          return new Tiff(new DataView(bytes.buffer, at));
      }
    }
  }
}

function timeIn(tiff) {
  const tags = tiff.directory(TAGS.exif);
  const [, year, month, day, clock] =
    tiff.text(tags[TAGS.taken]).match(/^(\d{4}):(\d\d):(\d\d) (\d\d:\d\d:\d\d)/) ?? [];
  const offset = tiff.text(tags[TAGS.offset]).match(/^[+-]\d\d:\d\d/) ?? "";
  const time = `${year}-${month}-${day}T${clock}${offset}`;
  return year > 1970 && Date.parse(time) ? time : undefined;
}

function placeIn(tiff) {
  const tags = tiff.directory(TAGS.gps);
  if (!Object.values(GPS).every((tag) => tags[tag])) return undefined;
  const lat = tiff.degrees(tags[GPS.lat]) * (tiff.text(tags[GPS.northOrSouth])[0] === "S" ? -1 : 1);
  const lon = tiff.degrees(tags[GPS.lon]) * (tiff.text(tags[GPS.eastOrWest])[0] === "W" ? -1 : 1);
  // A phone with no fix writes zeros, and so does a gallery that hides the position.
  return (lat || lon) && Math.abs(lat) <= 90 && Math.abs(lon) <= 180 ? { lat, lon } : undefined;
}

class Tiff {
  constructor(bytes) {
    const little = bytes.getUint16(0) === 0x4949;
    this.byte = (at) => bytes.getUint8(at);
    this.short = (at) => bytes.getUint16(at, little);
    this.long = (at) => bytes.getUint32(at, little);
  }

  // Where each entry is, by its tag.
  entries(start) {
    const places = Array.from({ length: this.short(start) }, (_, index) => start + 2 + 12 * index);
    return Object.fromEntries(places.map((at) => [this.short(at), at]));
  }

  directory(tag) {
    const entry = this.entries(this.long(4))[tag];
    return entry ? this.entries(this.long(entry + 8)) : {};
  }

  text(entry) {
    if (!entry) return "";
    const length = Math.min(this.long(entry + 4), 32);
    const start = length > 4 ? this.long(entry + 8) : entry + 8;
    return String.fromCharCode(...Array.from({ length }, (_, index) => this.byte(start + index)));
  }

  degrees(entry) {
    const start = this.long(entry + 8);
    const part = (index) => this.long(start + 8 * index) / (this.long(start + 8 * index + 4) || 1);
    return part(0) + part(1) / 60 + part(2) / 3600;
  }
}
