import type * as vscode from "vscode";
import { type ChatLedgerApi, createApi } from "./api";
import { ChatOnScreen } from "./chatOnScreen";
import { askAboutNewAgents } from "./commands/agents";
import { announceConsent } from "./commands/consent";
import { registerCommands } from "./commands/register";
import { Facts } from "./facts";
import { registerHistoryTools } from "./historyTools";
import { LimitSettings } from "./limits";
import { LiveChat } from "./liveChat";
import { MemoryFiles } from "./memoryFiles";
import { Ledger } from "./sidecar/ledger";
import { OnMark } from "./sidecar/onMark";
import { followUserSettings } from "./userSettings";
import { publishContextKeys } from "./views/contextKeys";
import { HistoryTree } from "./views/historyTree";
import { showOneTimeNotices } from "./views/oneTimeNotices";
import { ReplayPanel } from "./views/replayPanel";
import { createStatusBar } from "./views/statusBar";
import { warnOncePerCause } from "./views/warnings";

let ledger: Ledger | undefined;

export function activate(context: vscode.ExtensionContext): ChatLedgerApi {
  const facts = new Facts(context);
  ledger = new Ledger(context.extensionPath, facts, new OnMark(context.globalStorageUri.fsPath));
  const replay = new ReplayPanel(context.extensionUri, ledger);
  const live = new LiveChat(ledger);
  const onScreen = new ChatOnScreen(ledger, live);
  const files = new MemoryFiles();
  context.subscriptions.push(
    facts,
    replay,
    live,
    onScreen,
    files,
    followUserSettings(context),
    new LimitSettings(context.globalState, ledger),
    new HistoryTree(ledger),
    createStatusBar(ledger, onScreen),
    publishContextKeys(ledger),
    warnOncePerCause(ledger),
    announceConsent(context.globalState, ledger),
    askAboutNewAgents(ledger),
    registerCommands(context, ledger, replay, live, onScreen, files),
    registerHistoryTools(ledger),
    showOneTimeNotices(context, ledger),
  );
  return createApi(ledger);
}

/** The editor awaits this but not subscriptions. The sidecar must end its consent period. */
export async function deactivate(): Promise<void> {
  await ledger?.close();
}
