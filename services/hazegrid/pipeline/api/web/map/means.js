// The side panel while the map shows means over a period.
import { $, html, show } from "../common/dom.js";
import { percent } from "../common/format.js";
import { locale, number, t } from "../common/i18n.js";
import { originLabel } from "../common/verdict.js";
import { originNotices, placeName } from "./panel.js";

const DAYS = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeZone: "UTC", calendar: "gregory" });
export const periodWords = ({ from, to }) => DAYS.formatRange(new Date(from), new Date(to));

export function showMeans(view, actions) {
  const { means, chosen, district, region } = view;
  $("cell").hidden = true;
  $("overview").hidden = false;
  $("close").hidden = chosen === null && !district;
  show($("alerts"));
  show($("notices"), originNotices(view));
  show($("title"), chosen === null ? (district?.name ?? region.title) : placeName(view));
  show($("verdict"), headline(means && meanOf(means, view), view));
  show(
    $("overview"),
    means && [
      html(
        "p",
        { class: "quiet" },
        t("Hours that were stale or disputed are left out. A mean says nothing of the air now."),
      ),
      means.districts.length > 0 && [html("h2", {}, t("Districts, the worst first")), ranking(view, actions)],
    ],
  );
}

function meanOf(means, { chosen, district }) {
  if (district) return means.districts.find(({ name }) => name === district.name);
  if (chosen === null) return means.city;
  const index = means.cells.indexOf(chosen);
  return { mean: means.mean[index], coverage: means.coverage[index] };
}

function headline(place, { means, problem, days, deployment, region }) {
  if (place?.mean == null) {
    const why = problem ? t("No means to show") : means ? t("Too few hours for a mean") : t("Loading…");
    return html("div", { class: "verdict stale" }, html("p", { class: "level" }, why));
  }
  const origin = originLabel(deployment, region);
  return html(
    "div",
    { class: "verdict mean" },
    html(
      "div",
      { class: "reading" },
      html("p", { class: "value" }, number(place.mean, 1)),
      html(
        "div",
        {},
        html("p", { class: "level" }, t("Mean")),
        html("p", {}, t("µg/m³ of PM2.5"), origin && [" ", html("span", { class: "tag" }, origin)]),
      ),
    ),
    html(
      "p",
      { class: "advice" },
      t("{period}, from {share} of the hours.", { period: periodWords(days), share: percent(place.coverage) }),
    ),
  );
}

function ranking({ means, districts, district: chosen }, { chooseDistrict }) {
  const rows = means.districts.toSorted((a, b) => (b.mean ?? -1) - (a.mean ?? -1));
  const row = ({ name, mean }) => {
    const choose = () => chooseDistrict(districts.find((each) => each.name === name));
    const button = { class: "link", "data-focus": `district-${rows.findIndex((each) => each.name === name)}` };
    return html(
      "li",
      {},
      html("button", { ...button, "aria-current": name === chosen?.name, onclick: choose }, name),
      html("i", { style: { width: `${(100 * (mean ?? 0)) / (rows[0].mean || 1)}%` } }),
      html("b", {}, mean === null ? "–" : number(mean, 1)),
    );
  };
  return html("ul", { class: "shares ranking" }, rows.map(row));
}
