import * as vscode from "vscode";
import type { Removal } from "../protocol.generated";
import type { Ledger } from "../sidecar/ledger";
import { count, plain, turnsIn, title } from "../wording";
import { chooseConversation, type Target } from "./pick";

const PENDING =
  "Another program is reading the ledger, so the old bytes stay in its log until that program stops.";

const WORDS = {
  delete: { button: "Delete", done: "Deleted" },
  purge: { button: "Purge", done: "Purged" },
};

export interface TurnTarget {
  id: string;
  turnId: string;
  number: number;
}

export async function deleteConversation(ledger: Ledger, target: Target): Promise<void> {
  const chosen = await chooseConversation(ledger, target, "Delete a conversation");
  if (!chosen) return;
  const { summary } = await ledger.request("replay", { id: chosen, limit: 1 });
  await removeIfAgreed("delete", `Delete “${title(summary)}”?`, (dryRun) =>
    ledger.request("delete", { id: summary.id, dryRun }),
  );
}

export async function deleteTurn(
  ledger: Ledger,
  { id, turnId, number }: TurnTarget,
): Promise<void> {
  await removeIfAgreed("delete", `Delete turn ${number}?`, (dryRun) =>
    ledger.request("delete", { id, turnId, dryRun }),
  );
}

/** It asks even when no turn is stored, as a purge also keeps out those that are yet to be saved. */
export async function removeIfAgreed(
  kind: keyof typeof WORDS,
  question: string,
  request: (dryRun: boolean) => Promise<Removal>,
): Promise<void> {
  const { button, done } = WORDS[kind];
  const location = vscode.ProgressLocation.Window;
  const preview = await vscode.window.withProgress({ location, title: "Counting turns" }, () =>
    request(true),
  );
  const detail = [
    `This removes ${turnsIn(preview)} from the ledger.`,
    preview.copies && `It also removes ${copies(preview.copies)}.`,
    "It cannot be undone.",
  ];
  const options = {
    modal: true,
    detail: [sentences(detail), sentences(preview.remains ?? [])].join("\n\n").trim(),
  };
  if (!(await vscode.window.showWarningMessage(question, options, button))) return;

  const removal = await vscode.window.withProgress({ location, title: "Removing chats" }, () =>
    request(false),
  );
  const message = sentences([
    `${done} ${turnsIn(removal)}.`,
    removal.copies && `Removed ${copies(removal.copies)}.`,
    removal.pending && PENDING,
    ...(removal.remains ?? []),
  ]);
  // Without a button, a notification is cut to one line and what remains would go unread.
  if (removal.pending) void vscode.window.showWarningMessage(message, "OK");
  else void vscode.window.showInformationMessage(message, "OK");
}

function copies(amount: number): string {
  return `${count(amount, "old ledger file")}, kept from a reset or an upgrade`;
}

function sentences(parts: (string | number | boolean | undefined)[]): string {
  return plain(parts.filter(Boolean).join(" "));
}
