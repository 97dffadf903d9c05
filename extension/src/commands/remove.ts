import * as vscode from "vscode";
import type { Removal } from "../protocol.generated";
import type { Ledger } from "../sidecar/ledger";
import { count, plain, title } from "../wording";
import { chooseConversation, type Target } from "./pick";

const PENDING =
  "Another program is reading the ledger, so the old bytes stay in its log until that program stops.";

export async function deleteConversation(ledger: Ledger, target: Target): Promise<void> {
  const chosen = await chooseConversation(ledger, target, "Delete a conversation");
  if (!chosen) return;
  const { summary } = await ledger.request("replay", { id: chosen, limit: 1 });
  const { id } = summary;
  const preview = await ledger.request("delete", { id, dryRun: true });
  if (await confirm(`Delete “${title(summary)}”?`, preview, "Delete")) {
    await remove("Deleted", () => ledger.request("delete", { id }));
  }
}

export async function purgeAll(ledger: Ledger): Promise<void> {
  // An empty ledger is worth purging too: the purge also covers turns that VS Code has yet to save.
  const preview = await ledger.request("purge", { all: true, dryRun: true });
  if (await confirm("Purge the stored chats of all workspaces?", preview, "Purge")) {
    await remove("Purged", () => ledger.request("purge", { all: true }));
  }
}

function amount({ turns, conversations }: Removal): string {
  return `${count(turns, "turn")} in ${count(conversations, "conversation")}`;
}

async function confirm(question: string, preview: Removal, button: string): Promise<boolean> {
  const detail = `This removes ${amount(preview)} from the ledger. It cannot be undone.`;
  return (
    (await vscode.window.showWarningMessage(question, { modal: true, detail }, button)) === button
  );
}

async function remove(verb: string, request: () => Promise<Removal>): Promise<void> {
  const removal = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: "Removing chats" },
    request,
  );
  const { pending, remains = [] } = removal;
  const message = plain(
    [`${verb} ${amount(removal)}.`, pending ? PENDING : "", ...remains].join(" "),
  );
  // Without a button, a notification is cut to one line and what remains would go unread.
  if (pending) void vscode.window.showWarningMessage(message, "OK");
  else void vscode.window.showInformationMessage(message, "OK");
}
