import * as vscode from "vscode";
import type { ChatOnScreen } from "../chatOnScreen";
import type { LiveChat } from "../liveChat";
import type { MemoryFiles } from "../memoryFiles";
import { MirrorPassword } from "../mirrorPassword";
import type { Ledger } from "../sidecar/ledger";
import { tellOf } from "../sidecar/progress";
import type { ReplayPanel } from "../views/replayPanel";
import { chooseAgents } from "./agents";
import { chatsThatChanged, whichChatWrote } from "./answers/blame";
import { UsagePanel } from "./answers/usage";
import { compare, type CompareTarget, serveComparisons } from "./chat/compare";
import { allowWorkspace, offerToTurnOn, toggle } from "./consent";
import { replayCurrent, saveNow } from "./chat/current";
import { copyDiagnostics } from "./upkeep/diagnostics";
import { exportChats, exportScope } from "./history/export";
import { importChats } from "./history/import";
import { mapFolder, type WorkspaceTarget } from "./history/mapFolder";
import { showLocation } from "./location";
import { showMenu } from "./menu";
import { connectMirror, disconnectMirror, pushToMirror, restoreFromMirror } from "./upkeep/mirror";
import { chooseConversation, type Target, type TurnTarget } from "./pick";
import { setPinned } from "./history/pin";
import { pruneNow } from "./removal/prune";
import { purge } from "./removal/purge";
import { recordSent } from "./chat/recordSent";
import { backUp, reset, verify } from "./upkeep/recovery";
import { seal, verifySeal } from "./upkeep/seals";
import { deleteConversations, deleteTurn } from "./removal/remove";
import { rename } from "./history/rename";
import { continueInChat } from "./chat/restore";
import { search } from "./history/search";
import { sendFork } from "./chat/send";

type Handler = (target: Target, selection?: Target[]) => unknown;

export function registerCommands(
  context: vscode.ExtensionContext,
  ledger: Ledger,
  replay: ReplayPanel,
  live: LiveChat,
  onScreen: ChatOnScreen,
  files: MemoryFiles,
): vscode.Disposable {
  const afterOptIn =
    (handler: Handler): Handler =>
    (target, selection) => {
      if (ledger.facts.optedIn) return handler(target, selection);
      offerToTurnOn(ledger);
    };

  const passwords = new MirrorPassword(context.secrets, ledger);
  const usage = new UsagePanel(context.extensionUri, ledger);
  const handlers: Record<string, Handler> = {
    toggle: () => toggle(ledger),
    menu: () => showMenu(ledger, onScreen),
    showLocation: () => showLocation(context, ledger),
    allowWorkspace: () => allowWorkspace(ledger),
    revokeWorkspace: () => ledger.facts.setAllowUntrusted(false),
    chooseAgents: () => chooseAgents(ledger),
    import: () => importChats(context, ledger),
    replay: afterOptIn(async (target) => {
      const id = await chooseConversation(ledger, target, "Replay a conversation");
      if (id) replay.show(id, typeof target === "object" ? target.turnId : undefined);
    }),
    replayCurrent: afterOptIn(() => replayCurrent(ledger, live, replay)),
    saveNow: () => saveNow(ledger, live),
    recordSent,
    search: afterOptIn((target) => search(ledger, replay, target)),
    blame: afterOptIn(() => whichChatWrote(ledger, replay)),
    blameFile: afterOptIn((target) => chatsThatChanged(ledger, replay, target)),
    usage: afterOptIn(() => usage.show()),
    restore: afterOptIn((target) => continueInChat(ledger, files, live, target)),
    compare: afterOptIn((target) => compare(ledger, target as CompareTarget)),
    sendFork: afterOptIn((target) => sendFork(ledger, target as TurnTarget)),
    rename: afterOptIn((target) => rename(ledger, target)),
    mapFolder: afterOptIn((target) => mapFolder(ledger, target as WorkspaceTarget)),
    export: afterOptIn((target, selection) => exportChats(ledger, target, selection)),
    exportAll: afterOptIn(() => exportScope(ledger, { all: true })),
    delete: afterOptIn((target, selection) => deleteConversations(ledger, target, selection)),
    deleteTurn: afterOptIn((target) => deleteTurn(ledger, target as TurnTarget)),
    purge: afterOptIn(() => purge(ledger)),
    pin: afterOptIn((target, selection) => setPinned(ledger, true, target, selection)),
    unpin: afterOptIn((target, selection) => setPinned(ledger, false, target, selection)),
    prune: afterOptIn(() => pruneNow(ledger)),
    verify: afterOptIn(() => verify(ledger)),
    seal: afterOptIn(() => seal(ledger)),
    verifySeal: afterOptIn(() => verifySeal(ledger)),
    backup: afterOptIn(() => backUp(ledger)),
    reset: afterOptIn(() => reset(ledger)),
    connectMirror: afterOptIn(() => connectMirror(ledger, passwords)),
    pushToMirror: afterOptIn(() => pushToMirror(ledger)),
    restoreFromMirror: afterOptIn(() => restoreFromMirror(ledger, passwords)),
    disconnectMirror: afterOptIn(() => disconnectMirror(ledger, passwords)),
    copyDiagnostics: () => copyDiagnostics(context, ledger),
    refresh: afterOptIn(() => ledger.refresh()),
    restart: afterOptIn(async () => {
      await ledger.restart();
    }),
    showLog: () => ledger.log?.show(),
  };

  return vscode.Disposable.from(
    passwords,
    usage,
    serveComparisons(ledger),
    ...Object.entries(handlers).map(([name, handler]) =>
      vscode.commands.registerCommand(
        `chatledger.${name}`,
        async (...args: Parameters<Handler>) => {
          try {
            await handler(...args);
          } catch (error) {
            tellOf(error);
          }
        },
      ),
    ),
  );
}
