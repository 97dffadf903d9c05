import * as vscode from "vscode";
import type { SealedRemoval } from "../../protocol.generated";
import type { Ledger } from "../../sidecar/ledger";
import { showingProgress } from "../../sidecar/progress";
import { count, plain, time } from "../../wording";
import { working } from "./recovery";

const LISTED_REMOVALS = 12;
const VERBS = { delete: "deleted", purge: "purged", prune: "pruned", upgrade: "rewritten" };

export async function seal(ledger: Ledger): Promise<void> {
  const sealed = await working("Sealing the ledger", ledger.request("seal", {}));
  const detail = [
    sealed.seal,
    "Keep this line away from the ledger, as in a commit message or a mail. It holds no content. With it, Verify a Seal shows whether anything stored until now has changed.",
    sealed.brokenFacts &&
      `Changed or lost since an earlier seal: ${count(sealed.brokenFacts, "fact")}.`,
  ]
    .filter(Boolean)
    .join("\n\n");
  const message = `Sealed ${count(sealed.facts, "fact")}.`;
  if (await vscode.window.showInformationMessage(message, { modal: true, detail }, "Copy")) {
    await vscode.env.clipboard.writeText(sealed.seal);
  }
}

export async function verifySeal(ledger: Ledger): Promise<void> {
  const given = await vscode.window.showInputBox({
    title: "Verify a seal",
    placeHolder: "seal1-…",
    prompt: "Paste the line that Seal the Ledger gave you.",
    ignoreFocusOut: true,
  });
  if (!given) return;
  const check = await showingProgress((options) =>
    ledger.request("verifySeal", { seal: given }, options),
  );
  if (!check.holds) {
    const detail = check.findings.map((finding) => `${plain(finding)}.`).join("\n");
    void vscode.window.showWarningMessage("The seal does not hold.", { modal: true, detail });
    return;
  }
  const { sealedAt, unchangedFacts = 0, removals = [], updatedTurnIds = [] } = check;
  const more = removals.length - LISTED_REMOVALS;
  const detail = [
    `${count(unchangedFacts, "fact")} unchanged. ${removals.length ? "Removed since:" : "None was removed."}`,
    ...removals.slice(0, LISTED_REMOVALS).map(describe),
    more > 0 && `And ${count(more, "more removal")}, which chatledger verify --seal lists.`,
    updatedTurnIds.length &&
      `It does not cover what was since added to ${count(updatedTurnIds.length, "sealed turn")}.`,
  ]
    .filter(Boolean)
    .join("\n");
  const message = `The seal of ${time(sealedAt)} holds.`;
  void vscode.window.showInformationMessage(message, { modal: true, detail });
}

function describe(removal: SealedRemoval): string {
  const { turnIds, otherFacts, conversationId } = removal;
  const what = [
    turnIds.length && count(turnIds.length, "turn"),
    otherFacts && count(otherFacts, "other fact"),
  ];
  const where = conversationId ? ` of ${conversationId}` : "";
  return `${time(removal.removedAt)}: ${VERBS[removal.reason]} ${what.filter(Boolean).join(" and ")}${where}`;
}
