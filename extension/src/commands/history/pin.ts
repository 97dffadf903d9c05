import * as vscode from "vscode";
import type { Ledger } from "../../sidecar/ledger";
import { allConversations, choiceOf, idsOf, STAY_OPEN, type Target } from "../pick";

export async function setPinned(
  ledger: Ledger,
  pinned: boolean,
  target: Target,
  selection?: Target[],
): Promise<void> {
  const given = idsOf(target, selection);
  for (const id of given.length ? given : idsOf(await choose(ledger, pinned))) {
    await ledger.request("pin", { id, pinned });
  }
}

async function choose(ledger: Ledger, toPin: boolean): Promise<string | undefined> {
  const candidates = (await allConversations(ledger)).filter(({ pinned }) => pinned !== toPin);
  if (!candidates.length) {
    void vscode.window.showInformationMessage(
      toPin ? "There is no conversation to pin." : "No conversation is pinned.",
    );
    return undefined;
  }
  const picked = await vscode.window.showQuickPick(candidates.map(choiceOf), {
    ...STAY_OPEN,
    title: toPin ? "Pin a conversation" : "Unpin a conversation",
    placeHolder: "The limits spare a pinned conversation",
    matchOnDetail: true,
  });
  return picked?.id;
}
