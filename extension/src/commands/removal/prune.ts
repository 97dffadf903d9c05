import * as vscode from "vscode";
import type { Ledger } from "../../sidecar/ledger";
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
  try {
    const removal = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Notification, title: "Pruning", cancellable: true },
      (_progress, cancel) => ledger.request("prune", {}, { cancel }),
    );
    void vscode.window.showInformationMessage(`Pruned ${turnsIn(removal)}.`);
  } catch (error) {
    if (!(error instanceof vscode.CancellationError)) throw error;
    void vscode.window.showInformationMessage("Pruning was cancelled. What it removed is gone.");
  }
}
