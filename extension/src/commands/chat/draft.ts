// Only the Local harness can import a chat. In any other, Continue in Chat gives the user a draft
// in a new chat, with the earlier turns attached as a transcript.
import * as vscode from "vscode";
import { editorIsAtLeast } from "../../editorVersion";
import { isEmptyChat, type LiveChat } from "../../liveChat";
import type { RestoreParams } from "../../protocol.generated";
import type { Ledger } from "../../sidecar/ledger";
import { count } from "../../wording";

const NEW_COPILOT_CHAT = "workbench.action.chat.openNewChatSessionInPlace.agent-host-copilotcli";
/** Opens a new chat in the harness of the chat on screen, if that harness is still enabled. */
const NEW_CHAT = "workbench.action.chat.newChat";
const COPILOT_IS_DEFAULT_SINCE = 143;
const DRAFT = "The attached transcript is our conversation so far. Read it, then carry on: ";

/** The command that opens a chat in the user's default harness, or undefined if that is Local. */
export async function newChatCommand(): Promise<string | undefined> {
  const settings = vscode.workspace.getConfiguration("chat");
  const localIsOff = settings.get("editor.localAgent.enabled") === false;
  const prefersCopilot =
    settings.get("defaultToCopilotHarness", editorIsAtLeast(COPILOT_IS_DEFAULT_SINCE)) ||
    settings.get("editor.preferCopilotHarness") === true;
  if (prefersCopilot && (await vscode.commands.getCommands(true)).includes(NEW_COPILOT_CHAT)) {
    return NEW_COPILOT_CHAT;
  }
  return localIsOff ? NEW_CHAT : undefined;
}

export async function draftWithTranscript(
  ledger: Ledger,
  live: LiveChat,
  newChat: string,
  branch: RestoreParams,
): Promise<void> {
  const { path, turns } = await ledger.request("transcript", branch);
  await vscode.commands.executeCommand("workbench.action.chat.open");
  await vscode.commands.executeCommand(newChat, "sidebar");
  // The user may have declined to leave a chat with pending edits.
  const opened = await live.read();
  if (opened && !isEmptyChat(opened)) throw new Error("No new chat was opened for the draft.");
  await vscode.commands.executeCommand("workbench.action.chat.open", {
    query: DRAFT,
    isPartialQuery: true,
    attachFiles: [vscode.Uri.file(path)],
  });
  // A notification would cover the draft.
  vscode.window.setStatusBarMessage(
    `A transcript of ${count(turns, "turn")} is attached to the draft. Nothing was sent.`,
    15_000,
  );
}
