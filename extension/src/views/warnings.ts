import * as vscode from "vscode";
import type { Ledger } from "../sidecar/ledger";
import { plain } from "../wording";

export function warnWhenUnavailable(ledger: Ledger): vscode.Disposable {
  const warned = new Set<string>();
  return ledger.onDidChangeStatus(async ({ state, fault }) => {
    if (state !== "unavailable" || !fault || warned.has(fault.code)) return;
    warned.add(fault.code);
    const choice = await vscode.window.showWarningMessage(
      `Chat Ledger is not storing chats. ${plain(fault.message)}`,
      "Retry",
      "Show Log",
    );
    if (choice === "Show Log") ledger.log?.show();
    if (choice === "Retry") {
      // Silence after a retry would read as success.
      warned.delete(fault.code);
      await ledger.restart();
    }
  });
}
