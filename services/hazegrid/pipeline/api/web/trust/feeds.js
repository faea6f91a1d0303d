// Shows how fresh each live feed is, and which rows its last poll skipped.
import { now } from "../common/api.js";
import { $, show } from "../common/dom.js";
import { span } from "../common/format.js";
import { table } from "./table.js";

const ago = (time, otherwise) => (time ? `${span(now() - Date.parse(time))} ago` : otherwise);

function row({ name, newest, succeeded, failure, left_out: leftOut }) {
  const reasons = Object.entries(leftOut).map(([reason, rows]) => `${rows} ${reason}`);
  return [
    name,
    ago(newest, "–"),
    ago(succeeded, "Never") + (failure ? `; now failing: ${failure}` : ""),
    reasons.join(", ") || "None",
  ];
}

export function showFeeds(feeds) {
  $("feeds").hidden = feeds.length === 0;
  show(
    $("feed-list"),
    table(["Feed", "Newest reading", "Last fetched", "Records skipped"], feeds.map(row)),
  );
}
