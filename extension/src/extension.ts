import type * as vscode from "vscode";
import { type ChatLedgerApi, createApi } from "./api";
import { announceConsent } from "./commands/consent";
import { registerCommands } from "./commands/register";
import { Facts } from "./facts";
import { LimitSettings } from "./limits";
import { LiveChat } from "./liveChat";
import { MemoryFiles } from "./memoryFiles";
import { Ledger } from "./sidecar/ledger";
import { publishContextKeys } from "./views/contextKeys";
import { HistoryTree } from "./views/historyTree";
import { ReplayPanel } from "./views/replayPanel";
import { createStatusBar } from "./views/statusBar";
import { warnOncePerCause } from "./views/warnings";

let ledger: Ledger | undefined;

export function activate(context: vscode.ExtensionContext): ChatLedgerApi {
  const facts = new Facts(context);
  ledger = new Ledger(context.extensionPath, facts);
  const replay = new ReplayPanel(context.extensionUri, ledger);
  const live = new LiveChat(ledger);
  const files = new MemoryFiles();
  context.subscriptions.push(
    facts,
    replay,
    live,
    files,
    new LimitSettings(context.globalState, ledger),
    new HistoryTree(ledger),
    createStatusBar(ledger),
    publishContextKeys(ledger),
    warnOncePerCause(ledger),
    announceConsent(context.globalState, ledger),
    registerCommands(context, ledger, replay, live, files),
  );
  return createApi(ledger);
}

/** The editor waits for this but not for subscriptions, and the sidecar has a period to close. */
export async function deactivate(): Promise<void> {
  await ledger?.close();
}
