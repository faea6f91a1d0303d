// A list of shares of a whole, each with a bar.
import { html } from "../common/dom.js";
import { percent } from "../common/format.js";

// Each row is a name, a share and a bar's background. Rows with no share are left out.
export const shares = (rows) =>
  html(
    "ul",
    { class: "shares" },
    rows
      .filter(([, share]) => share)
      .map(([name, share, background]) =>
        html(
          "li",
          {},
          html("span", {}, name),
          html("i", { style: { background, width: `${100 * share}%` } }),
          html("b", {}, share < 0.005 ? `<${percent(0.01)}` : percent(share)),
        ),
      ),
  );
