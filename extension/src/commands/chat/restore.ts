import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { LiveChat } from "../../liveChat";
import type { MemoryFiles } from "../../memoryFiles";
import type { RestoreParams } from "../../protocol.generated";
import type { Ledger } from "../../sidecar/ledger";
import { count, plain } from "../../wording";
import { draftWithTranscript, newChatCommand } from "./draft";
import { chooseConversation, type Target } from "../pick";

const FORK_PATIENCE_MS = 30_000;
const POLL_MS = 250;
const UNSAVED = "VS Code will not save this chat until you send /fork in it.";

/** Puts a branch into the Chat view: the one that ends in the given turn, or the current one. */
export async function continueInChat(
  ledger: Ledger,
  files: MemoryFiles,
  live: LiveChat,
  target: Target,
): Promise<void> {
  const id = await chooseConversation(ledger, target, "Continue in Chat");
  if (!id) return;
  const turnId = typeof target === "object" ? target.turnId : undefined;
  const newChat = await newChatCommand();
  if (newChat) await draftWithTranscript(ledger, live, newChat, { id, turnId });
  else await restoreInLocal(ledger, files, live, { id, turnId });
}

async function restoreInLocal(
  ledger: Ledger,
  files: MemoryFiles,
  live: LiveChat,
  branch: RestoreParams,
): Promise<void> {
  const { text, turns, leftOut } = await ledger.request("restore", branch);

  const saved = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: "Restoring the chat" },
    async () => {
      const inputPath = files.hold("chat.json", text);
      try {
        const options = { inputPath, target: "chatViewPane" };
        await vscode.commands.executeCommand("workbench.action.chat.import", options);
      } finally {
        files.release(inputPath);
      }
      return forkImported(live);
    },
  );
  const message = [
    `Restored ${count(turns, "turn")} in the Chat view.`,
    !saved && UNSAVED,
    leftOut.length && `Left out: ${plain(leftOut.join(" "))}`,
  ]
    .filter(Boolean)
    .join(" ");
  // Without a button, a notification is cut to one line.
  if (!saved) void vscode.window.showWarningMessage(message, "OK");
  else void vscode.window.showInformationMessage(message, ...(leftOut.length ? ["OK"] : []));
}

/** The editor never saves an imported chat, but it saves a fork of one. `/fork` calls no model. */
async function forkImported(live: LiveChat): Promise<boolean> {
  const imported = await live.read();
  // Only a restored chat names replay parents. Without them, another chat has the focus.
  if (imported !== null && !imported.includes('"replayParent"')) return false;
  // The command returns before the fork opens, and can wait a minute for a chat agent.
  // `preserveInput` bypasses the input box, whose text the editor would copy into the fork.
  const sent = vscode.commands.executeCommand("workbench.action.chat.open", {
    query: "/fork",
    preserveInput: true,
  });
  Promise.resolve(sent).catch(() => undefined);
  if (imported === null) return sent.then(() => true);
  const before = firstRequestId(imported);
  for (const deadline = Date.now() + FORK_PATIENCE_MS; Date.now() < deadline;) {
    await sleep(POLL_MS);
    const now = firstRequestId(await live.read());
    if (now && now !== before) return true;
  }
  return false;
}

/** A fork gives every request a new id, so a change of this id shows that the fork has opened. */
function firstRequestId(exported: string | null): string | undefined {
  return /"requestId":\s*"([^"]+)"/.exec(exported ?? "")?.[1];
}
