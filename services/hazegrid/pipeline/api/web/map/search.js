// Finds a station or a district by a part of its name. It follows the ARIA pattern for a combobox.
import { $, html, show } from "../common/dom.js";
import { locale, t } from "../common/i18n.js";
import { isInService, stateOf, stationName } from "../common/stations.js";

const MAX_RESULTS = 8;
const ORDER = new Intl.Collator(locale, { numeric: true });
const LATIN = new Intl.Collator("en", { sensitivity: "base" });
const [ALPHABET, plainLetters] = [[..."abcdefghijklmnopqrstuvwxyz"], new Map()];

// Removes case and accents, so that "lagiewniki" finds "Łagiewniki".
function plain(text) {
  return text.normalize("NFKC").toUpperCase().toLowerCase().replace(/[^\0-\x7f]/gu, (letter) => {
    if (!plainLetters.has(letter))
      plainLetters.set(letter, ALPHABET.find((each) => !LATIN.compare(each, letter)) ?? letter);
    return plainLetters.get(letter);
  });
}

export class Search {
  #known = { districts: [], stations: [] };
  #results = [];
  #active = 0;

  constructor(grid, actions) {
    Object.assign(this, { grid, actions });
    $("search").oninput = $("search").onclick = () => this.#find();
    $("search").onblur = () => this.#close();
    $("search").onkeydown = (event) => this.#onKey(event);
    $("results").onpointerdown = (event) => event.preventDefault(); // or the field loses the focus
    if (document.activeElement === $("search") && $("search").value) this.#find(); // typed as the page loaded
  }

  offer({ districts, stations, hasStations }) {
    const hasMore = (hasStations && !this.#known.hasStations) || districts.length > this.#known.districts.length;
    this.#known = { districts, stations, hasStations };
    if (hasMore && !$("results").hidden) this.#find();
  }

  *#places() {
    for (const district of this.#known.districts)
      yield { name: district.name, kind: t("District"), go: () => this.actions.chooseDistrict(district) };
    for (const station of this.#known.stations.filter(isInService)) {
      const cell = this.grid.cellAt(station.lat, station.lon);
      const kind = stateOf(station)?.name ?? (station.kind === "reference" ? t("Station") : t("Low-cost sensor"));
      const place = { name: stationName(station), id: station.station_id, kind, isSilent: station.flag === "silent" };
      if (cell !== null) yield { ...place, go: () => this.actions.choose(cell) };
    }
  }

  #find() {
    const query = plain($("search").value.trim());
    const words = query.split(/\s+/);
    const found = [];
    for (const place of this.#places()) {
      const name = plain(place.name);
      const isMatch = words.every((word) => name.includes(word)) || plain(place.id ?? "") === query;
      // Names that begin with the query come first, districts before stations, and silent stations last.
      if (isMatch) found.push({ ...place, rank: 4 * Boolean(place.isSilent) + 2 * !name.startsWith(query) + Boolean(place.id) });
    }
    found.sort((a, b) => a.rank - b.rank || ORDER.compare(a.name, b.name));
    [this.#results, this.#active] = [found.slice(0, MAX_RESULTS), 0];
    this.#draw();
  }

  #draw() {
    const option = (place, index) =>
      html(
        "li",
        { id: `result-${index}`, role: "option", "aria-selected": String(index === this.#active) },
        html("span", {}, place.name),
        " ",
        html("span", { class: "quiet" }, place.kind),
      );
    const why = this.#known.hasStations ? t("No station or district has that name.") : t("Loading…");
    const nothing = html("li", { role: "option", "aria-disabled": "true" }, why);
    show($("results"), this.#results.length ? this.#results.map(option) : nothing);
    $("results").onclick = ({ target }) => this.#pick([...$("results").children].indexOf(target.closest("li")));
    $("results").hidden = false;
    $("search").ariaExpanded = true;
    $("search").setAttribute("aria-activedescendant", this.#results.length ? `result-${this.#active}` : "");
  }

  #close() {
    $("results").hidden = true;
    $("search").ariaExpanded = false;
    $("search").removeAttribute("aria-activedescendant");
  }

  #pick(index) {
    const place = this.#results[index];
    if (!place) return;
    $("search").value = "";
    this.#close();
    if (matchMedia("(pointer: coarse)").matches) $("search").blur(); // its keyboard hides the map
    place.go();
  }

  #onKey(event) {
    if (event.isComposing) return; // these keys then belong to an input method, as for Chinese
    const [isOpen, step] = [!$("results").hidden, { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (step && !isOpen) this.#find();
    else if (step) {
      this.#active = (this.#active + step + this.#results.length) % this.#results.length || 0;
      this.#draw();
    } else if (event.key === "Enter" && isOpen) this.#pick(this.#active);
    else if (event.key === "Escape" && isOpen) this.#close();
    else return;
    event.preventDefault();
  }
}
