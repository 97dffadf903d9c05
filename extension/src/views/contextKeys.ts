import * as vscode from "vscode";
import type { Ledger } from "../sidecar/ledger";

/** Feeds the `when` and `enablement` clauses in package.json. */
export function publishContextKeys(ledger: Ledger): vscode.Disposable {
  function publish(): void {
    const keys = {
      state: ledger.status.state,
      corrupt: ledger.status.fault?.code === "corrupt",
      mirrored: Boolean(ledger.status.health?.mirror),
      optedIn: ledger.facts.optedIn,
      workspaceAllowed: ledger.facts.current.allowUntrusted,
      agentsMayRead: ledger.facts.agentsMayRead,
      hasLog: ledger.log !== undefined,
    };
    for (const [key, value] of Object.entries(keys)) {
      void vscode.commands.executeCommand("setContext", `chatledger.${key}`, value);
    }
  }
  publish();
  return ledger.onDidChangeStatus(publish);
}
