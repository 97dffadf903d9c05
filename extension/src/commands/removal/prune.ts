import * as vscode from "vscode";
import type { Ledger } from "../../sidecar/ledger";
import { showingProgress } from "../../sidecar/progress";
import { turnsIn } from "../../wording";

export async function pruneNow(ledger: Ledger): Promise<void> {
  const preview = await ledger.request("prune", { dryRun: true });
  if (!preview.turns) {
    void vscode.window.showInformationMessage("The limits leave nothing to prune.");
    return;
  }
  const detail = `This removes ${turnsIn(preview)} from the ledger, oldest first. Pinned conversations are spared. It cannot be undone.`;
  const question = "Prune the ledger to its limits?";
  if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, "Prune"))) return;
  const removal = await showingProgress((options) => ledger.request("prune", {}, options));
  void vscode.window.showInformationMessage(`Pruned ${turnsIn(removal)}.`);
}
