// Lists the stations, most urgent visit first. The chosen one opens to show its last week.
import { get } from "../common/api.js";
import { $, html, show } from "../common/dom.js";
import { isInService, stateOf, stationName } from "../common/stations.js";
import { count, percent } from "../common/format.js";
import { signedPercent, stationDetails } from "./station.js";

const [FIRST_SHOWN, MORE_SHOWN] = [10, 50];

// Each column has a heading, a function that writes a station's value, and "wide" if phones omit
// it.
const COLUMNS = [
  ["Uptime", ({ uptime }) => uptime !== null && percent(uptime)],
  ["Gain", ({ gain }) => gain !== null && `×${gain.toFixed(2)}`, "wide"],
  ["Drift a week", ({ drift }) => drift !== null && signedPercent(drift), "wide"],
  ["Agreement", ({ agreement }) => agreement?.toFixed(2), "wide"],
  ["Flagged", ({ flagged_hours }) => `${flagged_hours.reduce((sum, f) => sum + f.hours, 0)} h`],
];

export class StationList {
  #stations = [];
  #shown = FIRST_SHOWN;
  #chosen = null; // the open station: its `id`, and then its `hours` or a `problem`

  constructor(region, dates) {
    Object.assign(this, { region, dates });
    $("station-search").oninput = () => this.#draw();
    $("more-stations").onclick = () => {
      this.#shown += MORE_SHOWN;
      this.#draw();
    };
  }

  update(stations) {
    this.#stations = stations.toSorted((a, b) => a.rank - b.rank);
    show($("station-counts"), counts(stations));
    this.#draw();
    this.#fetchSeries();
  }

  #choose(id) {
    this.#chosen = this.#chosen?.id === id ? null : { id };
    this.#draw();
    this.#fetchSeries();
  }

  async #fetchSeries() {
    const chosen = this.#chosen;
    if (!chosen) return;
    await get("v1/stations/series", { region: this.region, station: chosen.id }).then(
      ({ hours }) => (chosen.hours = hours),
      ({ message }) => (chosen.problem = message),
    );
    this.#draw();
  }

  #draw() {
    const sought = $("station-search").value.trim().toLowerCase();
    const found = this.#stations.filter(({ name, station_id }) =>
      `${name}\n${station_id}`.toLowerCase().includes(sought),
    );
    const headings = [["Station"], ...COLUMNS].map(([text, , kind]) =>
      html("th", { scope: "col", class: kind }, text),
    );
    const rows = found.slice(0, this.#shown).map((station) => this.#rows(station));
    const focused = document.activeElement.dataset.station;
    show(
      $("station-list"),
      found.length > 0 && html("table", {}, html("tr", {}, headings), rows),
      sought && !found.length && html("p", {}, "No station has that in its name or its id."),
    );
    [...$("station-list").querySelectorAll("button")]
      .find((button) => button.dataset.station === focused)
      ?.focus({ preventScroll: true });
    $("more-stations").hidden = found.length <= this.#shown;
    show($("more-stations"), `Show more (${(found.length - this.#shown).toLocaleString("en")} left)`);
  }

  #rows(station) {
    const [id, state] = [station.station_id, stateOf(station)];
    const isOpen = this.#chosen?.id === id;
    const button = html(
      "button",
      { class: "link", "data-station": id, "aria-expanded": String(isOpen), onclick: () => this.#choose(id) },
      stationName(station),
    );
    const tag =
      state && html("span", { class: `tag ${state.mark === "muted" ? "" : "caution"}` }, state.name);
    const more = [
      station.visit && html("p", { class: "visit" }, station.visit),
      isOpen && stationDetails(station, this.#chosen, this.dates),
    ].filter(Boolean);
    return [
      html(
        "tr",
        {},
        html("td", {}, button, tag),
        COLUMNS.map(([, of, kind]) => html("td", { class: kind }, of(station) || "–")),
      ),
      more.length > 0 &&
        html("tr", { class: "more" }, html("td", { colspan: COLUMNS.length + 1 }, more)),
    ];
  }
}

function counts(all) {
  const stations = all.filter(isInService);
  const some = (test) => stations.filter(test).length;
  const references = some(({ kind }) => kind === "reference");
  const [flagged, toVisit] = [some(({ flag }) => flag), some(({ visit }) => visit)];
  const retired = all.length - stations.length;
  return [
    `${count(references, "reference station")} and ${count(stations.length - references, "low-cost sensor")}`,
    retired > 0 ? `, besides ${retired} retired. ` : ". ",
    html(
      "b",
      {},
      flagged ? `${flagged} flagged now. ` : "None is flagged now. ",
      `${toVisit || "None"} ${toVisit > 1 ? "need" : "needs"} a visit.`,
    ),
  ];
}
