import * as vscode from "vscode";
import type { Fault, Notice } from "../protocol.generated";
import type { Ledger } from "../sidecar/ledger";
import { plain } from "../wording";

/** The other notices ask nothing of the user, so the tooltip is enough for them. */
const URGENT = new Set<Notice["code"]>(["prune-soon", "pins-over-limit"]);

export function warnOncePerCause(ledger: Ledger): vscode.Disposable {
  const faults = new Set<Fault["code"]>();
  const notices = new Set<Notice["code"]>();

  async function warnOfFault({ code, message }: Fault): Promise<void> {
    faults.add(code);
    const choice = await vscode.window.showWarningMessage(
      `Chat Ledger is not storing chats. ${plain(message)}`,
      code === "corrupt" ? "Reset..." : "Retry",
      "Show Log",
    );
    if (choice === "Show Log") ledger.log?.show();
    if (choice === "Reset...") await vscode.commands.executeCommand("chatledger.reset");
    if (choice === "Retry") {
      // Warn again if the retry fails, or the user would think that it worked.
      faults.delete(code);
      await ledger.restart();
    }
  }

  async function warnOfNotice({ code, message }: Notice): Promise<void> {
    notices.add(code);
    if (await vscode.window.showWarningMessage(`Chat Ledger: ${plain(message)}`, "Show Limits")) {
      await vscode.commands.executeCommand("workbench.action.openSettings", "chatledger.max");
    }
  }

  return ledger.onDidChangeStatus(({ state, fault, health }) => {
    // Once the ledger has worked again, a fault that returns gets a new warning.
    if (state === "on") faults.clear();
    if (state === "unavailable" && fault && !faults.has(fault.code)) void warnOfFault(fault);
    for (const notice of health?.notices ?? []) {
      if (URGENT.has(notice.code) && !notices.has(notice.code)) void warnOfNotice(notice);
    }
  });
}
