import * as vscode from "vscode";
import type { Ledger } from "../../sidecar/ledger";
import { plain, turnsIn } from "../../wording";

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
      (progress, cancel) => {
        let shown = 0;
        return ledger.request(
          "prune",
          {},
          {
            cancel,
            onProgress: ({ message, percentage = shown }) => {
              // The first report comes before any turn has been counted.
              if (!percentage) return;
              progress.report({
                message: plain(`${message ?? ""} turns`),
                increment: percentage - shown,
              });
              shown = percentage;
            },
          },
        );
      },
    );
    void vscode.window.showInformationMessage(`Pruned ${turnsIn(removal)}.`);
  } catch (error) {
    if (!(error instanceof vscode.CancellationError)) throw error;
    void vscode.window.showInformationMessage("Pruning was cancelled. What it removed is gone.");
  }
}
