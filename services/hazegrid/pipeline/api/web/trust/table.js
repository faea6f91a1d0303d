// The page's tables and lists of facts.
import { html } from "../common/dom.js";

// A table with one row of headings.
export function table(heads, rows) {
  const row = (cells) => html("tr", {}, cells);
  const head = (text) => html("th", { scope: "col" }, text);
  const cell = (content) => html("td", {}, content);
  return html("table", {}, row(heads.map(head)), ...rows.map((cells) => row(cells.map(cell))));
}

// A list of terms and their values, without the terms that have none.
export const facts = (pairs) =>
  html(
    "dl",
    {},
    pairs.map(([term, value]) => value && [html("dt", {}, term), html("dd", {}, value)]),
  );

// An operator's code or diagnostic, which is English in every language.
export const english = (text) => html("span", { lang: "en", dir: "ltr" }, text);
