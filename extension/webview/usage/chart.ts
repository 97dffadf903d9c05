// A bar for each day. The bars are buttons: one is in the tab order, and the arrow keys move on.
import { cost, dollars, money, short, tokens } from "../../src/commands/answers/usageWording";
import type { UsageRow } from "../../src/protocol.generated";
import { count } from "../../src/wording";
import { button, el } from "../elements/dom";

const DAY_MS = 86_400_000;
/** A longer stretch without chats is drawn as this many days, so that the bars stay wide. */
const LONGEST_GAP = 14;

export const MEASURES = {
  Cost: { of: dollars, say: money },
  Tokens: { of: tokens, say: short },
  Turns: { of: (row: UsageRow) => row.turns, say: short },
};
export type Measure = keyof typeof MEASURES;

function describe(row: UsageRow): string {
  return `${row.key ?? "No day"}: ${count(row.turns, "turn")}, tokens ${short(tokens(row))}, cost ${cost(row)}`;
}

export function chart(days: UsageRow[], measure: Measure, open: (row: UsageRow) => void): Node {
  const { of, say } = MEASURES[measure];
  const highest = Math.max(0, ...days.map((row) => of(row) ?? 0));
  const plot = el("div", "plot");
  const caption = el("figcaption", "", "Choose a day to see its chats.");
  let before = NaN;
  const bars = days.map((row) => {
    const time = Date.parse(row.key ?? "");
    const skipped = (time - before) / DAY_MS - 1;
    before = time;
    if (skipped > 0) {
      const gap = plot.appendChild(el("span", skipped > LONGEST_GAP ? "gap shortened" : "gap"));
      gap.style.flexGrow = String(Math.min(skipped, LONGEST_GAP));
    }
    const amount = of(row);
    const fill = el("span", amount === null ? "fill unknown" : "fill");
    fill.style.height = `${amount === null ? 100 : (100 * amount) / (highest || 1)}%`;
    const bar = button("", () => open(row), "bar");
    bar.append(fill);
    bar.ariaLabel = describe(row);
    bar.dataset.id = `bar ${row.key ?? ""}`;
    bar.tabIndex = row === days.at(-1) ? 0 : -1;
    bar.onmouseenter = () => (caption.textContent = describe(row));
    bar.onfocus = () => {
      caption.textContent = describe(row);
      for (const each of bars) each.tabIndex = each === bar ? 0 : -1;
    };
    return plot.appendChild(bar);
  });
  plot.role = "toolbar";
  plot.ariaLabel = `${measure} by day`;
  plot.onkeydown = (event) => {
    const at = bars.findIndex((bar) => bar === event.target);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: bars.length - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    bars[to]?.focus();
  };
  const isEstimate = measure === "Cost" && days.some((row) => row.estimatedCostUsd !== null);
  const isKnown = days.some((row) => of(row) !== null);
  const top = isKnown ? `${isEstimate ? "~" : ""}${say(highest)}` : "unknown";
  const ends = [...new Set([days[0], days.at(-1)])].map((row) => el("span", "", row?.key));
  return el("figure", "", el("div", "top", top), plot, el("div", "axis", ...ends), caption);
}
