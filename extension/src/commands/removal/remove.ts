import * as vscode from "vscode";
import type { Removal } from "../../protocol.generated";
import type { Ledger } from "../../sidecar/ledger";
import { count, plain, turnsIn, title } from "../../wording";
import { chooseConversation, idsOf, summaryOf, type Target, type TurnTarget } from "../pick";

/** A sentence, or a false value in place of one that does not apply. */
type Sentence = string | number | boolean | undefined;

export const PENDING =
  "Another program is reading the ledger, so the old bytes stay in its log until that program stops.";

const MASKED = "A copy with its secrets masked takes the place of each turn and title.";

const WORDS = {
  delete: { button: "Delete", done: "Deleted" },
  purge: { button: "Purge", done: "Purged" },
};

export async function deleteConversations(
  ledger: Ledger,
  target: Target,
  selection?: Target[],
): Promise<void> {
  const given = idsOf(target, selection);
  const first = given[0] ?? (await chooseConversation(ledger, undefined, "Delete a conversation"));
  if (!first) return;
  const summary = await summaryOf(ledger, first);
  const ids = given.length > 1 ? given : [summary.id];
  const what = ids.length > 1 ? count(ids.length, "conversation") : `“${title(summary)}”`;
  const request = async (dryRun: boolean) => {
    const removals = [];
    for (const id of ids) removals.push(await ledger.request("delete", { id, dryRun }));
    return removals.reduce(together);
  };
  const shared = ids.length === 1 && summary.sharedTurns;
  await removeIfAgreed("delete", `Delete ${what}?`, request, [
    shared && `Its original keeps the ${count(shared, "turn")} that they share.`,
  ]);
}

export async function deleteTurn(ledger: Ledger, { id, turnId }: TurnTarget): Promise<void> {
  const [turn] = (await ledger.request("page", { id, turnId, limit: 1 })).turns;
  if (!turn) return;
  await removeIfAgreed(
    "delete",
    `Delete turn ${turn.number}?`,
    (dryRun) => ledger.request("delete", { id, turnId, dryRun }),
    [turn.shared && "The turn is shared, so it goes from the original too."],
  );
}

function together(earlier: Removal, later: Removal): Removal {
  return {
    conversations: earlier.conversations + later.conversations,
    turns: earlier.turns + later.turns,
    // Every dry run counts the same backup copies, so they are not added up.
    copies: Math.max(earlier.copies ?? 0, later.copies ?? 0),
    pending: later.pending,
    mirrorPending: later.mirrorPending,
    remains: [...new Set([...(earlier.remains ?? []), ...(later.remains ?? [])])],
  };
}

/** Asks even if no stored turn matches, because a purge also blocks turns that are not saved yet. */
export async function removeIfAgreed(
  kind: keyof typeof WORDS,
  question: string,
  request: (dryRun: boolean) => Promise<Removal>,
  consequences: Sentence[] = [],
): Promise<void> {
  const { button, done } = WORDS[kind];
  const location = vscode.ProgressLocation.Window;
  const preview = await vscode.window.withProgress({ location, title: "Counting turns" }, () =>
    request(true),
  );
  const detail = [
    `This removes ${turnsIn(preview)} from the ledger.`,
    ...consequences,
    preview.masked && preview.conversations && MASKED,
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
    removal.masked && removal.conversations && MASKED,
    removal.copies && `Removed ${copies(removal.copies)}.`,
    removal.pending && PENDING,
    removal.mirrorPending && "The status bar shows it as pending until the mirror has heard of it.",
    ...(removal.remains ?? []),
  ]);
  // Without a button, a notification is cut to one line and what remains would go unread.
  if (removal.pending) void vscode.window.showWarningMessage(message, "OK");
  else void vscode.window.showInformationMessage(message, "OK");
}

function copies(amount: number): string {
  return `${count(amount, "old ledger file")}, kept from a reset or an upgrade`;
}

function sentences(parts: Sentence[]): string {
  return plain(parts.filter(Boolean).join(" "));
}
