// A table with one row of headings.
import { html } from "../common/dom.js";

export function table(heads, rows) {
  const row = (cells) => html("tr", {}, cells);
  const head = (text) => html("th", { scope: "col" }, text);
  const cell = (content) => html("td", {}, content);
  return html("table", {}, row(heads.map(head)), ...rows.map((cells) => row(cells.map(cell))));
}
