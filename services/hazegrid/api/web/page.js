// The live map: load the newest hour, then keep up with the stream.
import { COLOURS, STALE, Raster } from "./raster.js";

const HOUR = 3_600_000;
const $ = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

async function fetchJson(path) {
  const response = await fetch(path).catch(() => null);
  return response?.ok ? response.json() : null;
}

async function waitForRegions() {
  for (;;) {
    const found = await fetchJson("v1/regions");
    if (found?.regions.length) return found;
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

const deployment = await waitForRegions();
const wanted = new URLSearchParams(location.search).get("region");
const region = deployment.regions.find(({ name }) => name === wanted) ?? deployment.regions[0];
const query = new URLSearchParams({ region: region.name });
const hasBaseMap = Boolean(deployment.tiles) && !region.simulated;

const map = L.map("map", { zoomSnap: 0.1 });
const raster = new Raster(map, region, hasBaseMap ? 0.7 : 1);
map.fitBounds(raster.bounds, { padding: [16, 16] });
L.control.scale({ imperial: false }).addTo(map);
if (hasBaseMap) {
  const attribution = element("span", { textContent: deployment.tiles_credit }).innerHTML;
  L.tileLayer(deployment.tiles, { attribution }).addTo(map);
}
const outline = L.rectangle(raster.bounds, { color: "#1d232a", weight: 2, fill: false });

const received = []; // by cell number
let edition = null;
let chosen = null;
let connected = true;

function take(tile) {
  const { time, revision } = tile;
  const isNewer = (other) => !other || time > other.time || (time === other.time && revision >= other.revision);
  tile.cells.forEach((number, index) => {
    if (isNewer(received[number]?.tile)) received[number] = { tile, index };
  });
  if (isNewer(edition)) edition = tile;
}

// Evidence goes on ageing while nothing arrives.
function cellOf({ tile, index }) {
  const waited = deployment.live ? Math.floor((Date.now() - Date.parse(tile.time)) / HOUR) : 0;
  const age = tile.evidence_age_hours[index] + Math.max(waited, 0);
  return {
    pm25: tile.pm25[index], low: tile.low[index], high: tile.high[index],
    level: tile.level[index], chances: tile.level_probabilities[index],
    measured: tile.measured[index] && waited < 1,
    age, stale: age > deployment.stale_after_hours,
  };
}

function draw() {
  const cells = received.map(cellOf);
  raster.paint(cells);
  showNotices(cells);
  showCell(cells[chosen]);
  if (!edition) return;
  const format = { timeZone: region.timezone, dateStyle: "medium", timeStyle: "short" };
  const start = new Date(edition.time).toLocaleString(undefined, format);
  $("hour").textContent = `The hour from ${start}, local time`;
}

function showNotices(cells) {
  const notices = [
    [!connected, "The connection is lost. Trying again…", "warning"],
    [cells.some((cell) => cell.stale), "Grey cells are stale: their stations have gone silent.", "warning"],
    [region.simulated, "Simulated city. None of this is real air."],
    [!deployment.live && !region.simulated, "A replay of past records, not today's air."],
    [edition?.provisional, "This hour is still open, so its values are provisional."],
    [edition?.method === "prior", "No forest yet: this is interpolation, with wide intervals."],
    [edition && !edition.validated, "The intervals are not yet checked at held-out stations."],
  ].filter(([shown]) => shown);
  // A screen reader would announce every redraw.
  if ($("notices").textContent === notices.map(([, text]) => text).join("")) return;
  $("notices").replaceChildren(
    ...notices.map(([, textContent, className = ""]) => element("li", { textContent, className })));
}

function showCell(cell) {
  if (chosen === null) return;
  $("cell").classList.toggle("chosen", Boolean(cell));
  if (!cell) {
    $("value").textContent = "There is no estimate here.";
    $("interval").textContent = $("basis").textContent = "";
    return;
  }
  const level = region.levels[cell.level - 1].name;
  const chance = Math.round(100 * cell.chances[cell.level - 1]);
  const hours = Math.round(cell.age);
  $("value").textContent = cell.stale ? "No current data" : `${cell.pm25} µg/m³ · ${level}`;
  $("interval").textContent =
    `90% likely between ${Math.floor(cell.low)} and ${Math.ceil(cell.high)} µg/m³.` +
    (cell.stale ? "" : ` This level: ${Math.min(chance, 99)}% likely.`);
  $("basis").textContent = cell.measured ? "Measured by a station in this cell."
    : `Estimated from readings ${hours ? `${hours} h old` : "of this hour"}.`;
}

function showLegend() {
  const rows = region.levels.map(({ name, up_to }, i) =>
    [COLOURS[i], name, up_to === null ? `over ${region.levels[i - 1].up_to}` : `to ${up_to}`]);
  for (const [colour, name, range] of [...rows, [STALE, "Stale", ""]]) {
    const swatch = element("i");
    swatch.style.background = `rgb(${colour})`;
    const labels = [name, range].map((textContent) => element("span", { textContent }));
    $("legend").appendChild(element("li")).append(swatch, ...labels);
  }
  $("scale").textContent = `Levels: ${region.scale_title}. Dots are reporting stations.`;
}

$("regions").append(...deployment.regions.map(({ name }) => new Option(name, name, false, name === region.name)));
$("regions").onchange = ({ target }) => location.assign(`?${new URLSearchParams({ region: target.value })}`);
map.on("click", ({ latlng }) => {
  const cell = raster.cellAt(latlng);
  if (cell === null) return;
  chosen = cell;
  outline.setBounds(raster.boundsOf(cell)).addTo(map);
  draw();
});
showLegend();
setInterval(draw, 60_000);

function listen() {
  const stream = new EventSource(`v1/stream?${query}`);
  stream.onopen = async () => {
    connected = true;
    const { latest } = (await fetchJson("v1/regions"))?.regions.find(({ name }) => name === region.name) ?? {};
    const grid = latest && await fetchJson(`v1/grid?${query}&time=${latest}`);
    if (grid) take(grid);
    draw();
  };
  stream.addEventListener("estimates", ({ data }) => {
    const tile = JSON.parse(data);
    take(tile);
    if (tile.last_tile) draw();
  });
  stream.onerror = () => {
    connected = false;
    draw();
    // Browsers retry a dropped connection, but not an error status.
    if (stream.readyState === EventSource.CLOSED) setTimeout(listen, 5000);
  };
}
listen();
