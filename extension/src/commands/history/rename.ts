import * as vscode from "vscode";
import type { Ledger } from "../../sidecar/ledger";
import { chooseConversation, STAY_OPEN, summaryOf, type Target } from "../pick";

export async function rename(ledger: Ledger, target: Target): Promise<void> {
  const chosen = await chooseConversation(ledger, target, "Rename a conversation");
  if (!chosen) return;
  const { id, title: old } = await summaryOf(ledger, chosen);
  const title = await vscode.window.showInputBox({
    ...STAY_OPEN,
    title: "Rename the conversation",
    prompt: "Leave it empty for the title that the chat came with",
    value: old,
  });
  if (title !== undefined && title !== old) await ledger.request("rename", { id, title });
}
