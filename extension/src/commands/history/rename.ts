import * as vscode from "vscode";
import type { Ledger } from "../../sidecar/ledger";
import { count } from "../../wording";
import { chooseConversation, STAY_OPEN, summaryOf, type Target } from "../pick";

/** In characters. The sidecar refuses a longer title. */
const LONGEST = 1024;

export async function rename(ledger: Ledger, target: Target): Promise<void> {
  const chosen = await chooseConversation(ledger, target, "Rename a conversation");
  if (!chosen) return;
  const { id, title: old } = await summaryOf(ledger, chosen);
  const title = await vscode.window.showInputBox({
    ...STAY_OPEN,
    title: "Rename the conversation",
    prompt: "Leave it empty for the title that the chat came with",
    value: old,
    validateInput: tooLong,
  });
  if (title !== undefined && title !== old) await ledger.request("rename", { id, title });
}

function tooLong(title: string): string | undefined {
  const excess = Array.from(title).length - LONGEST;
  if (excess <= 0) return undefined;
  return `A title can have up to ${count(LONGEST, "character")}. Remove ${count(excess, "character")}.`;
}
