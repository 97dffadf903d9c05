import * as vscode from "vscode";
import type { Hit } from "../../protocol.generated";
import { messageOf } from "../../sidecar/error";
import type { Ledger } from "../../sidecar/ledger";
import type { ReplayPanel } from "../../views/replayPanel";
import { clipped, day, folderName, plain, sourceName, title } from "../../wording";
import type { Target } from "../pick";

const LIMIT = 50;
const TITLE_LENGTH = 36;
const INDENT = "$(blank) ";

const FIELDS: Record<Hit["field"], string> = {
  prompt: "$(account) Prompt",
  title: "$(tag) Title",
  answer: "$(comment) Answer",
  tool: "$(tools) Tool output",
};
const FILTERS = {
  "workspace:": "Part of a workspace's path",
  "after:": "A day, such as 2026-01-31, yesterday or 7d",
  "before:": "A day, such as 2026-03-01, today or 2w",
  "model:": "Part of a model's name",
  "tool:": "A tool that was called",
  "file:": "A file that was attached, read or edited",
  "source:": "vscode, an agent, fork or a program",
  "branch:": "Part of a git branch's name",
  "is:pinned": "Only pinned conversations",
};
const ADD_FILTER = { iconPath: new vscode.ThemeIcon("filter"), tooltip: "Add a Filter" };

interface Row extends vscode.QuickPickItem {
  hit?: Hit;
  filter?: string;
}

const FILTER_ROWS = Object.entries(FILTERS).map(([filter, description]): Row => ({
  label: `$(filter) ${filter}`,
  description,
  filter,
  alwaysShow: true,
}));

/** Searches as the user types. A string as the command's argument is the first query. */
export function search(ledger: Ledger, replay: ReplayPanel, target: Target): void {
  const pick = vscode.window.createQuickPick<Row>();
  pick.title = "Search chats";
  pick.placeholder = 'Words, "a phrase" or part of a name, in every workspace';
  pick.buttons = [ADD_FILTER];
  pick.matchOnDescription = pick.matchOnDetail = pick.ignoreFocusOut = true;
  pick.value = typeof target === "string" ? target : "";

  let searching: Promise<void> | undefined;
  let open = true;
  /** Runs one search at a time. Text that is typed meanwhile is searched for next. */
  async function catchUp(): Promise<void> {
    pick.busy = true;
    for (let query; open && query !== pick.value;) {
      query = pick.value;
      pick.items = await rowsFor(ledger, query);
    }
    pick.busy = false;
  }
  const update = () => void (searching ??= catchUp().finally(() => (searching = undefined)));

  pick.onDidChangeValue(update);
  pick.onDidTriggerButton(() => (pick.items = FILTER_ROWS));
  pick.onDidAccept(async () => {
    // The user can press Enter before the results for the typed text have arrived.
    const early = searching;
    await early;
    const choices = early ? pick.items : [...pick.selectedItems, ...pick.items];
    const row = choices.find(({ hit, filter }) => hit ?? filter);
    if (row?.hit) {
      pick.hide();
      replay.show(row.hit.conversationId, row.hit.turnId, row.hit.snippet, row.hit.matches);
    } else if (row?.filter) {
      pick.value = `${pick.value} ${row.filter}`.trimStart();
    }
  });
  pick.onDidHide(() => {
    open = false;
    pick.dispose();
  });
  pick.show();
  update();
}

async function rowsFor(ledger: Ledger, query: string): Promise<Row[]> {
  if (!query.trim()) return FILTER_ROWS;
  const note = (label: string): Row => ({ label, alwaysShow: true });
  try {
    const { hits, hints = [] } = await ledger.request("search", { query, any: true, limit: LIMIT });
    const advice = hints.map((hint) => note(`$(lightbulb) ${hint}`));
    if (!hits.length) return [note("$(info) No stored turn matches"), ...advice];
    const more = hits.length === LIMIT ? [note("$(ellipsis) Add a word or a filter for more")] : [];
    const chats = [...new Set(hits.map((hit) => hit.conversationId))];
    const rows = chats.flatMap((id) => hits.filter((hit) => hit.conversationId === id).map(rowOf));
    return [...advice, ...rows, ...more];
  } catch (error) {
    return [note(`$(error) ${plain(messageOf(error))}`)];
  }
}

/**
 * A conversation's first row names it, and its other rows are indented below that.
 * The editor moves rows whose label matches to the top, so a label holds no text of the chat.
 */
function rowOf(hit: Hit, place: number): Row {
  const indent = place ? INDENT : "";
  const facts = [
    !place && clipped(title(hit), TITLE_LENGTH),
    `turn ${hit.number}`,
    !place && hit.workspace && folderName(hit.workspace),
    !place && sourceName(hit.source ?? ""),
    day(hit.askedAt),
  ];
  return {
    hit,
    label: indent + FIELDS[hit.field] + (hit.superseded ? " (superseded)" : ""),
    description: facts.filter(Boolean).join(" · "),
    detail: indent + plain(hit.snippet),
    alwaysShow: true,
  };
}
