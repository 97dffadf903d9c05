import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import type { ExportParams, Summary } from "../../protocol.generated";
import { LedgerError } from "../../sidecar/error";
import type { Ledger } from "../../sidecar/ledger";
import { showingProgress } from "../../sidecar/progress";
import { count, plain } from "../../wording";
import {
  allConversations,
  choiceOf,
  chooseConversation,
  idsOf,
  localPath,
  STAY_OPEN,
  summaryOf,
  type Target,
} from "../pick";

const ALL = { id: "*", label: "$(files) All conversations" };
const SEVERAL = { id: "+", label: "$(checklist) Several conversations..." };

const MARKDOWN = { format: "markdown", name: "Markdown", extension: "md" } as const;
const HTML = { format: "html", name: "HTML", extension: "html" } as const;
const JSON_FORM = { format: "json", name: "JSON", extension: "json" } as const;
const ONE_FILE = [
  { ...MARKDOWN, label: "Markdown", description: "To read and share", each: false },
  { ...HTML, label: "HTML", description: "One page that any browser opens", each: false },
  { ...JSON_FORM, label: "JSON", description: "Every field; can be imported again", each: false },
];
const ONE_FILE_EACH = ONE_FILE.map((form) => ({
  ...form,
  label: `${form.name}, one file each`,
  description: "Into a folder",
  each: true,
}));

const SOME_TURNS = { label: "$(list-selection) Only some turns..." };

type Scope = Pick<ExportParams, "ids" | "all" | "firstTurn" | "lastTurn">;

export async function exportChats(
  ledger: Ledger,
  target: Target,
  selection?: Target[],
): Promise<void> {
  const scope = await chooseScope(ledger, idsOf(target, selection));
  if (scope) await exportScope(ledger, scope);
}

export async function exportScope(ledger: Ledger, scope: Scope): Promise<void> {
  const id = scope.ids?.length === 1 ? scope.ids[0] : undefined;
  const single = id ? await summaryOf(ledger, id) : undefined;
  const offersRange = single && single.turns > 1 && !scope.firstTurn;
  const form = await vscode.window.showQuickPick<(typeof ONE_FILE)[number] | typeof SOME_TURNS>(
    [...ONE_FILE, ...(single ? [] : ONE_FILE_EACH), ...(offersRange ? [SOME_TURNS] : [])],
    { ...STAY_OPEN, title: scope.firstTurn ? "Export these turns as" : "Export as" },
  );
  if (!form) return;
  if (!("format" in form)) {
    const range = single && (await chooseTurns(single));
    if (range) await exportScope(ledger, { ...scope, ...range });
    return;
  }

  const name = single ? fileName(single) : `chats-${new Date().toISOString().slice(0, 10)}`;
  // The default folder is not the workspace, where an export could be committed by accident.
  const home = vscode.Uri.file(homedir());
  const target = form.each
    ? await chooseFolder(home)
    : await vscode.window.showSaveDialog({
        title: "Export to",
        defaultUri: vscode.Uri.joinPath(home, `${name}.${form.extension}`),
        filters: { [form.name]: [form.extension] },
      });
  if (!target) return;

  // For a single file, the save dialog has already asked about overwriting.
  const params = { ...scope, format: form.format, path: localPath(target), overwrite: !form.each };
  const written = await write(ledger, params);
  if (written === undefined) return;
  const message =
    `Exported ${count(written, "conversation")} to ${plain(path.basename(target.fsPath))}.` +
    (scope.all && form.format === "json"
      ? " It does not record what you deleted. To move to another machine, import a backup there."
      : "");
  void vscode.window
    .showInformationMessage(message, ...(form.each ? [] : ["Open"]))
    .then((open) => {
      if (!open) return;
      // A browser can open only a file that is on its own machine.
      const isLocal = vscode.env.uiKind === vscode.UIKind.Desktop && target.scheme === "file";
      if (form.format === "html" && isLocal) void vscode.env.openExternal(target);
      else void vscode.commands.executeCommand("vscode.open", target);
    });
}

async function chooseTurns(summary: Summary): Promise<Scope | undefined> {
  const typed = await vscode.window.showInputBox({
    ...STAY_OPEN,
    title: "Export these turns",
    prompt: `The conversation has ${count(summary.turns, "turn")}.`,
    placeHolder: "3, 3-5, or 3- to the end",
    validateInput: (text) =>
      turnRange(text) ? undefined : "Give a turn's number, or a range such as 3-5 or 3-.",
  });
  return typed === undefined ? undefined : turnRange(typed);
}

function turnRange(text: string): Scope | undefined {
  const [, first, dash, last] = /^\s*(\d{1,15})\s*(?:(-)\s*(\d{1,15})?\s*)?$/.exec(text) ?? [];
  const firstTurn = Number(first ?? 0);
  const lastTurn = dash && !last ? null : Number(last ?? first);
  return firstTurn >= 1 && (lastTurn ?? firstTurn) >= firstTurn
    ? { firstTurn, lastTurn }
    : undefined;
}

async function chooseScope(ledger: Ledger, given: string[]): Promise<Scope | undefined> {
  if (given.length) return { ids: given };
  const id = await chooseConversation(ledger, undefined, "Export", [ALL, SEVERAL]);
  if (id === ALL.id) return { all: true };
  if (id !== SEVERAL.id) return id ? { ids: [id] } : undefined;
  const picked = await vscode.window.showQuickPick((await allConversations(ledger)).map(choiceOf), {
    ...STAY_OPEN,
    title: "Export these conversations",
    canPickMany: true,
    matchOnDetail: true,
  });
  return picked?.length ? { ids: picked.map((choice) => choice.id) } : undefined;
}

async function chooseFolder(defaultUri: vscode.Uri): Promise<vscode.Uri | undefined> {
  const folders = await vscode.window.showOpenDialog({
    title: "Export into",
    openLabel: "Export",
    defaultUri,
    canSelectFiles: false,
    canSelectFolders: true,
  });
  return folders?.[0];
}

/** How many conversations were written, or undefined if the user keeps the files that are there. */
async function write(ledger: Ledger, params: ExportParams): Promise<number | undefined> {
  try {
    const { conversations } = await showingProgress((options) =>
      ledger.request("export", params, options),
    );
    return conversations;
  } catch (error) {
    const exists = error instanceof LedgerError && error.code === "file-exists";
    if (!exists || params.overwrite) throw error;
    const agreed = await vscode.window.showWarningMessage(
      "Replace the earlier exports of these conversations?",
      { modal: true, detail: `${plain(error.message)}.` },
      "Replace",
    );
    return agreed ? write(ledger, { ...params, overwrite: true }) : undefined;
  }
}

function fileName(summary: Summary): string {
  const words = summary.title
    .toLowerCase()
    .slice(0, 48)
    .match(/[\p{L}\p{N}]+/gu) ?? ["chat"];
  return [...words, summary.id].join("-");
}
