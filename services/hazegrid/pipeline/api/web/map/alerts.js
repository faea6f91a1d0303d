// The list of standing alerts.
import { alertNotice, failureNotice } from "../common/alerts.js";
import { $, html, show } from "../common/dom.js";
import { tn } from "../common/i18n.js";

const MAX_UNFOLDED = 4; // more would push the map off a phone's screen

export function showAlerts(view, { choose, chooseDistrict }) {
  const onChoose = ({ cell, district: name }) => {
    const district = view.districts.find((each) => each.name === name);
    return district ? chooseDistrict(district) : choose(cell);
  };
  const notices = view.alerts.map((alert) => alertNotice(alert, view, onChoose));
  const rest = notices.splice(MAX_UNFOLDED);
  const summary = html("summary", {}, tn("{count} more alert", "{count} more alerts", rest.length));
  show(
    $("alerts"),
    view.hasAlertsFailed && failureNotice(),
    notices,
    rest.length > 0 && html("li", {}, html("details", {}, summary, html("ul", {}, rest))),
  );
}
