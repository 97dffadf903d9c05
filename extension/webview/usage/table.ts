import { cost, short, timeTaken, UNKNOWN } from "../../src/commands/answers/usageWording";
import type { UsageRow, UsageTotal } from "../../src/protocol.generated";
import { el } from "../elements/dom";

const COLUMNS: Record<string, (sums: UsageTotal) => string> = {
  Turns: (sums) => sums.turns.toLocaleString("en"),
  Input: (sums) => short(sums.inputTokens),
  "Cache read": (sums) => short(sums.cacheReadTokens),
  "Cache write": (sums) => short(sums.cacheWriteTokens),
  Output: (sums) => short(sums.outputTokens),
  "Failed steps": (sums) => sums.failedSteps.toLocaleString("en"),
  Time: timeTaken,
  Credits: (sums) => short(sums.credits),
  Cost: cost,
};

function header(scope: "col" | "row", content: Node | string): HTMLElement {
  return Object.assign(el("th", "", content), { scope });
}

/** `link` gives the first cell of a row. */
export function table(
  name: string,
  rows: UsageRow[],
  total: UsageTotal,
  link: (row: UsageRow) => Node,
): HTMLElement {
  const columns = Object.entries(COLUMNS).filter(([title]) => title !== "Credits" || total.credits);
  const line = (row: UsageRow) => {
    const texts = columns.map(([, say]) => say(row));
    const cells = texts.map((text) => el("td", text === UNKNOWN ? "unknown" : "", text));
    return el("tr", "", header("row", link(row)), ...cells);
  };
  const titles = [name, ...columns.map(([title]) => title)].map((title) => header("col", title));
  const head = el("thead", "", el("tr", "", ...titles));
  const whole = el("table", "", head, el("tbody", "", ...rows.map(line)));
  whole.ariaLabel = `Usage by ${name.toLowerCase()}`;
  return el("div", "scrolls", whole);
}
