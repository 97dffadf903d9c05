import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Ledger } from "../../sidecar/ledger";
import { showingProgress } from "../../sidecar/progress";
import { count, plain, turnsIn } from "../../wording";
import { localPath } from "../pick";

const NAMED_FINDINGS = 3;

export async function verify(ledger: Ledger): Promise<void> {
  const { rows, findings } = await showingProgress((options) =>
    ledger.request("verify", {}, options),
  );
  if (!findings.length) {
    void vscode.window.showInformationMessage(
      `The ledger is sound. Checked ${count(rows, "checksum")}.`,
    );
    return;
  }
  for (const finding of findings) ledger.log?.warn(finding);
  const named = plain(findings.slice(0, NAMED_FINDINGS).join(". "));
  const message = `The ledger has ${count(findings.length, "problem")}. ${named}.`;
  void vscode.window.showWarningMessage(message, "Reset...", "Show Log").then((choice) => {
    if (choice === "Show Log") ledger.log?.show();
    if (choice === "Reset...") void vscode.commands.executeCommand("chatledger.reset");
  });
}

export async function backUp(ledger: Ledger): Promise<void> {
  const name = `chatledger-${new Date().toISOString().slice(0, 10)}.db`;
  const file = await vscode.window.showSaveDialog({
    title: "Back up to",
    defaultUri: vscode.Uri.file(path.join(homedir(), name)),
    filters: { SQLite: ["db"] },
  });
  if (!file) return;
  const totals = await showingProgress((options) =>
    // The dialog has asked about overwriting.
    ledger.request("backup", { path: localPath(file), overwrite: true }, options),
  );
  void vscode.window.showInformationMessage(
    `Backed up ${turnsIn(totals)} to ${plain(path.basename(file.fsPath))}. No delete or purge reaches a backup.`,
    "OK",
  );
}

export async function reset(ledger: Ledger): Promise<void> {
  const detail =
    "This sets the ledger's file aside, and rebuilds it from every turn that can still be read. Pins, limits and the record of what you deleted are carried over too. It needs free space for two more copies of the ledger.";
  const question = "Reset the ledger?";
  if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, "Reset"))) return;
  const saved = await working("Rebuilding the ledger", ledger.request("reset", { approved: true }));
  const { partialTurns, lostTurns } = saved;
  const message = [
    `The ledger was reset. Saved ${turnsIn(saved)}.`,
    partialTurns && `Of those, ${count(partialTurns, "turn")} lost some part.`,
    lostTurns ? `Lost at least ${count(lostTurns, "turn")}.` : "No turn is known to be lost.",
    `The old file stays at ${plain(saved.setAside)} until the next delete or purge.`,
  ]
    .filter(Boolean)
    .join(" ");
  if (partialTurns || lostTurns) void vscode.window.showWarningMessage(message, "OK");
  else void vscode.window.showInformationMessage(message, "OK");
}

export function working<T>(title: string, work: Promise<T>): Thenable<T> {
  const location = vscode.ProgressLocation.Notification;
  return vscode.window.withProgress({ location, title }, () => work);
}
