import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import type { ExportParams } from "../../protocol.generated";
import { LedgerError } from "../../sidecar/error";
import type { Ledger } from "../../sidecar/ledger";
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
const JSON_FORM = { format: "json", name: "JSON", extension: "json" } as const;
const ONE_FILE = [
  { ...MARKDOWN, label: "Markdown", description: "To read and share", each: false },
  { ...JSON_FORM, label: "JSON", description: "Every field; can be imported again", each: false },
];
const ONE_FILE_EACH = ONE_FILE.map((form) => ({
  ...form,
  label: `${form.name}, one file each`,
  description: "Into a folder",
  each: true,
}));

type Scope = Pick<ExportParams, "ids" | "all">;

export async function exportChats(
  ledger: Ledger,
  target: Target,
  selection?: Target[],
): Promise<void> {
  const scope = await chooseScope(ledger, idsOf(target, selection));
  if (scope) await exportScope(ledger, scope);
}

export async function exportScope(ledger: Ledger, scope: Scope): Promise<void> {
  const single = scope.ids?.length === 1 ? scope.ids[0] : undefined;
  const form = await vscode.window.showQuickPick([...ONE_FILE, ...(single ? [] : ONE_FILE_EACH)], {
    ...STAY_OPEN,
    title: "Export as",
  });
  if (!form) return;

  const name = single
    ? await fileName(ledger, single)
    : `chats-${new Date().toISOString().slice(0, 10)}`;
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
  const message = `Exported ${count(written, "conversation")} to ${plain(path.basename(target.fsPath))}.`;
  void vscode.window
    .showInformationMessage(message, ...(form.each ? [] : ["Open"]))
    .then((open) => {
      if (open) void vscode.commands.executeCommand("vscode.open", target);
    });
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
    const { conversations } = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: "Exporting chats" },
      () => ledger.request("export", params),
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

async function fileName(ledger: Ledger, id: string): Promise<string> {
  const summary = await summaryOf(ledger, id);
  const words = summary.title
    .toLowerCase()
    .slice(0, 48)
    .match(/[\p{L}\p{N}]+/gu) ?? ["chat"];
  return [...words, summary.id].join("-");
}
