import * as vscode from "vscode";
import type { LiveChat } from "../../liveChat";
import type { Ledger } from "../../sidecar/ledger";
import type { ReplayPanel } from "../../views/replayPanel";
import { storedTurns, title } from "../../wording";
import { ensureOn } from "../consent";

const NOTHING_STORED =
  "The current chat has no stored turn. Turns from before Chat Ledger was on need an import.";

export async function saveNow(ledger: Ledger, live: LiveChat): Promise<void> {
  if (!(await ensureOn(ledger))) return;
  const result = await live.save(true);
  if (!result) {
    throw new Error("VS Code gave no copy of the chat. It is stored once VS Code saves it.");
  }
  const { conversation } = result;
  void vscode.window.showInformationMessage(
    conversation
      ? `“${title(conversation)}” is stored (${storedTurns(conversation)}).`
      : NOTHING_STORED,
  );
}

export async function replayCurrent(
  ledger: Ledger,
  live: LiveChat,
  replay: ReplayPanel,
): Promise<void> {
  const result = (await ledger.settle()).state === "on" ? await live.save(false) : undefined;
  // Without a snapshot there is no telling which chat is meant, so the user picks.
  if (!result) await vscode.commands.executeCommand("chatledger.replay");
  else if (result.conversation) replay.show(result.conversation.id);
  else void vscode.window.showInformationMessage(NOTHING_STORED);
}
