import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Ledger } from "../sidecar/ledger";
import { count, plain } from "../wording";
import { chooseConversation, localPath, STAY_OPEN, type Target } from "./pick";

const ALL = { id: "*", label: "$(files) All conversations" };

const FORMATS = [
  { label: "Markdown", description: "To read and share", format: "markdown", extension: "md" },
  {
    label: "JSON",
    description: "Every field; can be imported again",
    format: "json",
    extension: "json",
  },
] as const;

export async function exportChats(ledger: Ledger, target: Target): Promise<void> {
  const id = await chooseConversation(ledger, target, "Export", [ALL]);
  if (!id) return;
  const picked = await vscode.window.showQuickPick(FORMATS, { ...STAY_OPEN, title: "Export as" });
  if (!picked) return;

  const name =
    id === ALL.id ? `chats-${new Date().toISOString().slice(0, 10)}` : await fileName(ledger, id);
  const file = await vscode.window.showSaveDialog({
    title: "Export to",
    // Not the workspace, where a chat is one `git add` away from being published.
    defaultUri: vscode.Uri.file(path.join(homedir(), `${name}.${picked.extension}`)),
    filters: { [picked.label]: [picked.extension] },
  });
  if (!file) return;

  const { conversations } = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: "Exporting chats" },
    () =>
      ledger.request("export", {
        ...(id === ALL.id ? { all: true } : { ids: [id] }),
        format: picked.format,
        path: localPath(file),
        // The dialog has asked.
        overwrite: true,
      }),
  );
  const message = `Exported ${count(conversations, "conversation")} to ${plain(path.basename(file.fsPath))}.`;
  void vscode.window.showInformationMessage(message, "Open").then((open) => {
    if (open) void vscode.commands.executeCommand("vscode.open", file);
  });
}

async function fileName(ledger: Ledger, id: string): Promise<string> {
  const { summary } = await ledger.request("replay", { id, limit: 1 });
  const words = summary.title
    .toLowerCase()
    .slice(0, 48)
    .match(/[\p{L}\p{N}]+/gu) ?? ["chat"];
  return [...words, summary.id].join("-");
}
