// Draws the usage tab: the totals, a chart by day, and a table for each other grouping.
import type {
  FromUsageView,
  Grouping,
  ToUsageView,
} from "../../src/commands/answers/usageMessages";
import { cost, short, timeTaken, tokens } from "../../src/commands/answers/usageWording";
import type { UsageReport, UsageRow, UsageTotal } from "../../src/protocol.generated";
import { count, plain, sourceName } from "../../src/wording";
import { button, type Child, el } from "../elements/dom";
import { chart, type Measure, MEASURES } from "./chart";
import { table } from "./table";

const NAMES = {
  day: "Day",
  model: "Model",
  workspace: "Workspace",
  branch: "Branch",
  source: "Agent",
};
const PERIODS = { 0: "All time", 1: "Today", 7: "Last 7 days", 30: "Last 30 days" };
const FIRST_ROWS = 10;

interface Choices {
  days: number;
  measure: Measure;
  /** The tables that show all their rows. */
  unfolded: Grouping[];
}

const editor = acquireVsCodeApi<Choices>();
const choices: Choices = editor.getState() ?? { days: 0, measure: "Cost", unfolded: [] };
let shown: ToUsageView = { kind: "notice", text: "Adding up…" };

function send(message: FromUsageView): void {
  editor.postMessage(message);
}

function choose(changed: Partial<Choices>): void {
  editor.setState(Object.assign(choices, changed));
  if (changed.days === undefined) draw();
  else send({ kind: "period", days: changed.days });
}

function select(name: string, options: object, value: string, onChange: (to: string) => void) {
  const entries = Object.entries(options) as [string, string][];
  const list = el("select", "", ...entries.map(([key, label]) => new Option(label, key)));
  list.value = value;
  list.ariaLabel = list.dataset.id = name;
  list.onchange = () => onChange(list.value);
  return list;
}

function endOf(path: string | null): string {
  return (path?.match(/[^/\\]+/g) ?? []).slice(-2).join("/");
}

/** A workspace goes by the last two names in its path, unless another has the same. */
function nameOf(by: Grouping, { key }: UsageRow, rows: UsageRow[]): string {
  if (key === null) return `No ${NAMES[by].toLowerCase()}`;
  if (by === "source") return sourceName(key);
  const isAlike = (row: UsageRow) => endOf(row.key) === endOf(key);
  return plain((by === "workspace" && rows.filter(isAlike).length === 1 && endOf(key)) || key);
}

function openChats(by: Grouping, row: UsageRow, rows: UsageRow[]): void {
  send({ kind: "chats", within: { by, key: row.key }, name: nameOf(by, row, rows) });
}

function totals(total: UsageTotal): HTMLElement {
  const figures = {
    [total.estimatedCostUsd === null ? "Cost" : "Estimated cost"]: cost(total),
    Tokens: short(tokens(total)),
    Credits: total.credits ? short(total.credits) : "",
    "Premium requests": total.premiumRequests ? short(total.premiumRequests) : "",
    Turns: total.turns.toLocaleString("en"),
    "Failed steps": total.failedSteps.toLocaleString("en"),
    Time: timeTaken(total),
  };
  const known = Object.entries(figures).filter(([, value]) => value);
  const tiles = known.map(([name, n]) => el("div", "", el("dt", "", name), el("dd", "", n)));
  return el("dl", "", ...tiles);
}

function notes({ total, modelsWithoutPrice }: UsageReport): HTMLElement {
  const { turnsWithoutUsage, turnsWithoutPrice, partialTurns } = total;
  const models = modelsWithoutPrice.length ? ` (${plain(modelsWithoutPrice.join(", "))})` : "";
  const sentences = [
    total.estimatedCostUsd !== null && "~ is an estimate at list prices, not a bill.",
    turnsWithoutUsage + turnsWithoutPrice && "+ leaves out what is unknown.",
    turnsWithoutUsage && `Usage is unknown for ${count(turnsWithoutUsage, "turn")}.`,
    turnsWithoutPrice && `The price is unknown for ${count(turnsWithoutPrice, "turn")}${models}.`,
    partialTurns && `Only a part of the usage was logged for ${count(partialTurns, "turn")}.`,
  ];
  return el("p", "notes", sentences.filter(Boolean).join(" "));
}

function byDay({ rows }: UsageReport): HTMLElement {
  const options = Object.fromEntries(Object.keys(MEASURES).map((name) => [name, name]));
  const measure = select("Chart shows", options, choices.measure, (to) =>
    choose({ measure: to as Measure }),
  );
  const bars = chart(rows, choices.measure, (row) => openChats("day", row, rows));
  return el("section", "", el("div", "heading", el("h2", "", "By day"), measure), bars);
}

function section(by: Grouping, { rows, total }: UsageReport): HTMLElement {
  const link = (row: UsageRow) => {
    const element = button(nameOf(by, row, rows), () => openChats(by, row, rows), "link");
    element.dataset.id = `${by} ${row.key ?? ""}`;
    if (by === "workspace" && row.key) element.title = row.key;
    return element;
  };
  const isUnfolded = choices.unfolded.includes(by);
  const others = choices.unfolded.filter((each) => each !== by);
  const more = button(
    isUnfolded ? `Show the first ${FIRST_ROWS}` : `Show all ${rows.length}`,
    () => choose({ unfolded: isUnfolded ? others : [...others, by] }),
    "link",
  );
  more.dataset.id = `more ${by}`;
  return el(
    "section",
    "",
    el("h2", "", `By ${NAMES[by].toLowerCase()}`),
    table(NAMES[by], isUnfolded ? rows : rows.slice(0, FIRST_ROWS), total, link),
    rows.length > FIRST_ROWS && more,
  );
}

function body(): Child[] {
  if (shown.kind === "notice") return [el("p", "", shown.text)];
  const { reports } = shown;
  if (!reports.day.rows.length) return [el("p", "", "No turn is stored for this period.")];
  const tables = (["model", "workspace", "branch", "source"] as const).map((by) =>
    section(by, reports[by]),
  );
  return [totals(reports.day.total), notes(reports.day), byDay(reports.day), ...tables];
}

/** The keyboard's focus stays where it was, by each control's `data-id`. */
function draw(): void {
  const focused = (document.activeElement as HTMLElement | null)?.dataset.id;
  const period = select("Period", PERIODS, String(choices.days), (to) => choose({ days: +to }));
  const heading = el("div", "heading", el("h1", "", "Chat usage"), period);
  document.querySelector("main")?.replaceChildren(el("div", "", heading, ...body()));
  if (!document.hasFocus()) return;
  for (const control of document.querySelectorAll<HTMLElement>("[data-id]"))
    if (control.dataset.id === focused) control.focus({ preventScroll: true });
}

window.addEventListener("message", ({ data }: MessageEvent<ToUsageView>) => {
  const isOutdated = data.kind === "reports" && data.days !== choices.days;
  if (isOutdated || JSON.stringify(data) === JSON.stringify(shown)) return;
  shown = data;
  draw();
});
draw();
send({ kind: "period", days: choices.days });
