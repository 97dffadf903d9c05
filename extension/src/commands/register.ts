import * as vscode from "vscode";
import type { LiveChat } from "../liveChat";
import { messageOf } from "../sidecar/error";
import type { Ledger } from "../sidecar/ledger";
import type { ReplayPanel } from "../views/replayPanel";
import { plain } from "../wording";
import { allowWorkspace, offerToTurnOn, toggle } from "./consent";
import { replayCurrent, saveNow } from "./current";
import { copyDiagnostics } from "./diagnostics";
import { exportChats } from "./export";
import { importChats } from "./import";
import { showMenu } from "./menu";
import { chooseConversation, type Target } from "./pick";
import { setPinned } from "./pin";
import { pruneNow } from "./prune";
import { purge } from "./purge";
import { recordSent } from "./recordSent";
import { backUp, reset, verify } from "./recovery";
import { deleteConversation, deleteTurn, type TurnTarget } from "./remove";

type Handler = (target: Target) => unknown;

export function registerCommands(
  context: vscode.ExtensionContext,
  ledger: Ledger,
  replay: ReplayPanel,
  live: LiveChat,
): vscode.Disposable {
  const afterOptIn =
    (handler: Handler): Handler =>
    (target) => {
      if (ledger.facts.optedIn) return handler(target);
      offerToTurnOn();
    };

  const handlers: Record<string, Handler> = {
    toggle: () => toggle(ledger),
    menu: () => showMenu(ledger),
    allowWorkspace: () => allowWorkspace(ledger),
    revokeWorkspace: () => ledger.facts.setAllowUntrusted(false),
    import: () => importChats(context, ledger),
    replay: afterOptIn(async (target) => {
      const id = await chooseConversation(ledger, target, "Replay a conversation");
      if (id) replay.show(id);
    }),
    replayCurrent: afterOptIn(() => replayCurrent(ledger, live, replay)),
    saveNow: () => saveNow(ledger, live),
    recordSent,
    export: afterOptIn((target) => exportChats(ledger, target)),
    delete: afterOptIn((target) => deleteConversation(ledger, target)),
    deleteTurn: afterOptIn((target) => deleteTurn(ledger, target as TurnTarget)),
    purge: afterOptIn(() => purge(ledger)),
    pin: afterOptIn((target) => setPinned(ledger, target, true)),
    unpin: afterOptIn((target) => setPinned(ledger, target, false)),
    prune: afterOptIn(() => pruneNow(ledger)),
    verify: afterOptIn(() => verify(ledger)),
    backup: afterOptIn(() => backUp(ledger)),
    reset: afterOptIn(() => reset(ledger)),
    copyDiagnostics: () => copyDiagnostics(context, ledger),
    refresh: afterOptIn(() => ledger.refresh()),
    restart: afterOptIn(async () => {
      await ledger.restart();
    }),
    showLog: () => ledger.log?.show(),
  };

  return vscode.Disposable.from(
    ...Object.entries(handlers).map(([name, handler]) =>
      vscode.commands.registerCommand(`chatledger.${name}`, async (target: Target) => {
        try {
          await handler(target);
        } catch (error) {
          void vscode.window.showErrorMessage(`Chat Ledger: ${plain(messageOf(error))}`);
        }
      }),
    ),
  );
}
