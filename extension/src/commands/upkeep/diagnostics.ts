import * as vscode from "vscode";
import type { Ledger } from "../../sidecar/ledger";

/** Copies only listed fields, for a public bug report. Messages, titles and paths are left out. */
export async function copyDiagnostics(
  context: vscode.ExtensionContext,
  ledger: Ledger,
): Promise<void> {
  // Diagnostics matter most when the sidecar cannot answer, and then the last status will do.
  await ledger.refresh().catch(() => undefined);
  const { state, fault, totals, health, problems = [], events = [] } = ledger.status;
  const { storeAttachments, storeToolOutput, maskSecrets, workspaceTrusted } = ledger.facts.current;
  const diagnostics = {
    versions: {
      chatledger: (context.extension.packageJSON as { version: string }).version,
      editor: `${vscode.env.appName} ${vscode.version}`,
      platform: `${process.platform}-${process.arch}`,
    },
    state,
    fault: fault?.code ?? null,
    workspaceTrusted,
    captureWhileClosed: ledger.facts.current.captureWhileClosed,
    unseenSide: ledger.facts.location.unseen ?? null,
    privacy: { storeAttachments, storeToolOutput, maskSecrets },
    totals: totals ?? null,
    limits: health?.limits ?? null,
    notices: health?.notices.map(({ code }) => code) ?? [],
    mirror: health?.mirror ? { failing: Boolean(health.mirror.fault) } : null,
    copies: health?.copies.length ?? 0,
    problems: problems.length,
    events,
  };
  await vscode.env.clipboard.writeText(JSON.stringify(diagnostics, null, 2));
  void vscode.window.showInformationMessage("Diagnostics copied. They hold no chat text or path.");
}
