// The side panel: the chosen cell, or else the whole map.
import { readingsAge } from "../common/age.js";
import { chart } from "../common/chart.js";
import { $, html, notice, show } from "../common/dom.js";
import { stationName } from "../common/stations.js";
import { interval, sensitiveGroups, verdict } from "../common/verdict.js";
import { HOUR, UNIT, capital } from "../common/format.js";
import { overview } from "./overview.js";
import { inFull } from "./tiles.js";
import { sources } from "./sources.js";

const BASES = {
  hour: "This hour’s index",
  nowcast: "NowCast index",
  "24-hours": "The 24-hour index",
};

export function showPanel(view, actions) {
  const { region, deployment, chosen, isNow, scale, summary } = view;
  const label = region.simulated
    ? "Simulated"
    : !deployment.live
      ? "Replay"
      : !isNow && "Past hour";
  $("cell").hidden = $("close").hidden = chosen === null;
  $("overview").hidden = chosen !== null;
  showAlerts(view, actions);
  showNotices(view);
  if (chosen !== null) return showCell(view, label, actions);
  const typical = {
    pm25: summary.typical,
    stale: summary.staleShare > 0.5,
    ...summary.typicalDispute,
  };
  show($("title"), `Typical air in ${capital(region.name)}`);
  show($("verdict"), summary.total ? verdict(typical, scale, label, deployment) : blank(view));
  show(
    $("overview"),
    summary.total > 0 && overview(summary, { ...view, onChoose: actions.choose }),
  );
}

function blank({ metadata, isNow, region }) {
  const why = metadata ? "No estimate here" : isNow && region.latest ? "Loading…" : "No map to show";
  return html("div", { class: "verdict stale" }, html("p", { class: "level" }, why));
}

function showCell(view, label, actions) {
  const { chosen, estimates, scale, grid, sites, nearest } = view;
  const air = estimates[chosen] && inFull(estimates[chosen]);
  const [site, km] = [sites[nearest.which[chosen]], nearest.km[chosen]];
  const { lat, lon } = grid.placeOf(chosen);
  const position = `${Math.abs(lat).toFixed(3)}° ${lat < 0 ? "S" : "N"}, ${Math.abs(lon).toFixed(3)}° ${lon < 0 ? "W" : "E"}`;
  show(
    $("title"),
    !site
      ? position
      : km < grid.cellKm
        ? `By ${stationName(site)}`
        : `${Math.round(km) || km.toFixed(1)} km from ${stationName(site)}`,
  );
  show($("verdict"), air ? verdict(air, scale, label, view.deployment) : blank(view));
  show($("outlook"), air && !air.stale && [sensitiveGroups(scale), interval(air, scale)]);
  show($("sources"), air && sources(air));
  show(
    $("facts"),
    [...(air ? facts(air, view) : []), `A ${grid.cellKm} km cell at ${position}.`].map(
      (fact) => fact && html("li", {}, fact),
    ),
  );
  showChart(air, view, actions);
}

function facts(air, { deployment, isNow, time, scale, point, chosen }) {
  const age =
    deployment.live && isNow
      ? readingsAge(time, air.lag)
      : air.lag < 0.5
        ? "readings of this hour"
        : `readings from ${Math.round(air.lag)} h earlier`;
  // The point's answer comes from history, which may lag the stream.
  const matches =
    point?.cell === chosen &&
    Date.parse(point.time) === time &&
    point.scale === scale.name &&
    point.pm25 === air.pm25 &&
    !air.stale &&
    !air.dispute;
  return [
    air.measured ? "Measured by a station in this cell." : `Estimated from ${age}.`,
    matches &&
      point.sub_index !== null &&
      `${BASES[point.sub_index_basis]}, from PM2.5 alone: ${point.sub_index} (${scale.levels[point.sub_index_level - 1].name}).`,
  ];
}

function showChart(air, { chosen, past, time, end, scale, dates, deployment }, actions) {
  if (past?.cell !== chosen) return show($("chart"), html("p", { class: "quiet" }, "Loading…"));
  if (past.problem)
    return show($("chart"), html("p", { class: "quiet" }, `No chart: ${past.problem}.`));
  const hours = air
    ? [...past.hours.filter((hour) => hour.time !== time), { ...air, time }].sort(
        (a, b) => a.time - b.time,
      )
    : past.hours;
  const start = Math.max(end - $("period").value * HOUR, hours[0]?.time ?? 0);
  const options = { start, end, marked: time, scale, dates, deployment, onPick: actions.go };
  show($("chart"), chart(hours, options));
}

function showAlerts({ alerts, dates, isNow }, { choose }) {
  show(
    $("alerts"),
    isNow &&
      alerts.map(({ place, above, time, cell, disputed }) =>
        notice(
          [
            html(
              "button",
              { class: "link", "data-cell": cell, onclick: () => choose(cell) },
              `Alert: ${place}`,
            ),
            ` went over ${above} ${UNIT} on ${dates.moment(time)}, and has not cleared.`,
            disputed && " That estimate was disputed.",
          ],
          "alarm",
        ),
      ),
  );
}

function showNotices({ region, deployment, metadata, summary }) {
  show(
    $("notices"),
    region.retired && notice("This map is retired. It shows only past hours.", "warning"),
    !region.retired &&
      summary.staleShare > 0 &&
      notice(
        "Hatched cells have no current data: their stations have stopped reporting. That does not mean that the air is clean.",
        "warning",
      ),
    summary.disputed.length > 0 &&
      notice(
        "Dotted cells are disputed: their readings may be real, or may come from a fault. Choose one to see why.",
        "warning",
      ),
    metadata &&
      !metadata.validated &&
      notice("The ranges are unvalidated: they have not yet been tested against the stations’ readings.", "warning"),
    metadata?.method === "prior" &&
      notice("The model is not trained yet, so the map only interpolates between stations, and its ranges are wide."),
    region.simulated && notice("A simulated city. None of this is real air."),
    !deployment.live && !region.simulated && notice("A replay of past records, not today’s air."),
    metadata?.provisional && notice("This hour has not ended, so its values are a short forecast."),
  );
}
