// Lists the stations, most urgent visit first. The chosen one opens to show its last week.
import { get } from "../common/api.js";
import { $, html, show } from "../common/dom.js";
import { percent } from "../common/format.js";
import { number, t, tn } from "../common/i18n.js";
import { allStations, isInService, refreshGap, stateOf, stationName } from "../common/stations.js";
import { stationDetails } from "./station.js";
import { flaggedHours, signedPercent, visitReasons } from "./visits.js";

const [FIRST_SHOWN, MORE_SHOWN] = [10, 50];

// Each column has a heading, a function that writes a station's value, and "wide" if phones omit
// it.
const COLUMNS = [
  // Translators: the share of hours in which a station reported.
  [t("Uptime"), ({ uptime }) => uptime !== null && percent(uptime)],
  // Translators: the ratio of a sensor's readings to the true value.
  [t("Gain"), ({ gain }) => gain !== null && `×${number(gain, 2)}`, "wide"],
  [t("Drift a week"), ({ drift }) => drift !== null && signedPercent(drift), "wide"],
  [t("Correlation"), ({ agreement }) => agreement !== null && number(agreement, 2), "wide"],
  [t("Flagged"), (station) => t("{hours} h", { hours: flaggedHours(station) })],
];

// The counts of /v1/trust, which the page shows as they are.
const CONDITIONS = {
  stations_in_use: t("In use"),
  disputed_stations: t("Disputed"),
  flagged_stations: t("Flagged"),
  silent_stations: t("Silent"),
  muted_stations: t("Muted"),
};

export class StationList {
  #stations = [];
  #shown = FIRST_SHOWN;
  #due = 0; // when the list is next fetched
  #chosen = null; // the open station: its `id`, and then its `hours` or a `problem`

  constructor(region, dates, scale) {
    Object.assign(this, { region, dates, scale });
    $("station-search").oninput = () => this.#draw();
    $("more-stations").onclick = () => {
      this.#shown += MORE_SHOWN;
      this.#draw();
    };
  }

  // Fetches the list if it is due. Otherwise the counts wait too, so that the two agree.
  async refresh(trust) {
    if (performance.now() < this.#due) return;
    const stations = await allStations(this.region);
    this.#due = performance.now() + refreshGap(stations);
    this.#stations = stations.toSorted((a, b) => a.rank - b.rank);
    show($("station-counts"), counts(stations, trust));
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
      ({ hours }) => Object.assign(chosen, { hours, problem: null }),
      ({ message }) => Object.assign(chosen, { hours: null, problem: message }),
    );
    this.#draw();
  }

  #draw() {
    const sought = $("station-search").value.trim().toLowerCase();
    const found = this.#stations.filter(({ name, station_id }) =>
      `${name}\n${station_id}`.toLowerCase().includes(sought),
    );
    const headings = [[t("Station")], ...COLUMNS].map(([text, , kind]) =>
      html("th", { scope: "col", class: kind }, text),
    );
    const rows = found.slice(0, this.#shown).map((station) => this.#rows(station));
    const focused = document.activeElement.dataset.station;
    show(
      $("station-list"),
      found.length > 0 && html("table", {}, html("tr", {}, headings), rows),
      sought && !found.length && html("p", {}, t("No station has that in its name or its id.")),
    );
    [...$("station-list").querySelectorAll("button")]
      .find((button) => button.dataset.station === focused)
      ?.focus({ preventScroll: true });
    $("more-stations").hidden = found.length <= this.#shown;
    show($("more-stations"), t("Show more ({count} left)", { count: found.length - this.#shown }));
  }

  #rows(station) {
    const [id, state] = [station.station_id, stateOf(station)];
    const isOpen = this.#chosen?.id === id;
    const button = html(
      "button",
      {
        class: "link",
        "data-station": id,
        "aria-expanded": String(isOpen),
        onclick: () => this.#choose(id),
      },
      stationName(station),
    );
    const tag =
      state &&
      html("span", { class: `tag ${state.mark === "muted" ? "" : "caution"}` }, state.name);
    const more = [
      station.visit && html("p", { class: "visit" }, visitReasons(station, this.dates)),
      isOpen && stationDetails(station, this.#chosen, this.dates, this.scale),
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

function counts(all, trust) {
  const stations = all.filter(isInService);
  const references = stations.filter(({ kind }) => kind === "reference").length;
  const sensors = stations.length - references;
  const count = ([name, value]) => html("li", {}, name, " ", html("b", {}, number(value)));
  const pairs = [
    ...Object.entries(CONDITIONS).map(([field, name]) => [name, trust[field]]),
    [t("Retired"), all.length - stations.length],
    [t("Need a visit"), stations.filter(({ visit }) => visit).length],
  ];
  return [
    html(
      "p",
      {},
      tn("{count} reference station", "{count} reference stations", references),
      " · ",
      tn("{count} low-cost sensor", "{count} low-cost sensors", sensors),
    ),
    html("ul", { class: "counts" }, pairs.filter(([, value], i) => value || !i).map(count)),
  ];
}
