import * as vscode from "vscode";
import type { Summary } from "../protocol.generated";
import type { Ledger } from "../sidecar/ledger";
import { count, plain, storedTurns, time, title } from "../wording";

const PAGE = 1_000;

/** A command's argument: a conversation id, a row of the history tree, or nothing. */
export type Target = string | { id?: string; turnId?: string } | undefined;

export interface TurnTarget {
  id: string;
  turnId: string;
}

export interface Choice extends vscode.QuickPickItem {
  id: string;
}

/** A webview regains the focus late after a Quick Pick. Without this, that closes the next one. */
export const STAY_OPEN = { ignoreFocusOut: true };

export function idOf(target: Target): string | undefined {
  return typeof target === "string" ? target : target?.id;
}

/** A context menu passes the row that was clicked, and the selected rows if it is one of them. */
export function idsOf(target: Target, selection: Target[] = [target]): string[] {
  return [...new Set(selection.map(idOf))].filter((id) => id !== undefined);
}

export async function summaryOf(ledger: Ledger, id: string): Promise<Summary> {
  return (await ledger.request("replay", { id, limit: 1 })).summary;
}

export function choiceOf(conversation: Summary): Choice {
  return {
    id: conversation.id,
    label: (conversation.pinned ? "$(pinned) " : "") + title(conversation),
    description: `${storedTurns(conversation)} · ${time(conversation.updatedAt)}`,
    detail: plain(conversation.workspace ?? ""),
  };
}

export async function allConversations(ledger: Ledger): Promise<Summary[]> {
  const found: Summary[] = [];
  for (let offset = 0; ; offset += PAGE) {
    const { conversations, total } = await ledger.request("list", { offset, limit: PAGE });
    found.push(...conversations);
    if (offset + PAGE >= total) return found;
  }
}

/** The id that the command was given or else the one that the user picks, if any. */
export async function chooseConversation(
  ledger: Ledger,
  target: Target,
  purpose: string,
  first: Choice[] = [],
): Promise<string | undefined> {
  const given = idOf(target);
  if (given) return given;

  for (let offset = 0; ; offset += PAGE) {
    const { conversations, total } = await ledger.request("list", { offset, limit: PAGE });
    if (!total) {
      void vscode.window.showInformationMessage("No conversations are stored.");
      return undefined;
    }
    const choices = conversations.map(choiceOf);
    const left = total - offset - choices.length;
    const older = {
      id: "",
      label: `$(ellipsis) ${count(left, "older conversation")}`,
      alwaysShow: true,
    };
    const picked = await vscode.window.showQuickPick<Choice>(
      [...first, ...choices, ...(left > 0 ? [older] : [])],
      {
        ...STAY_OPEN,
        title: purpose,
        placeHolder: "Type to filter by title or workspace",
        matchOnDetail: true,
      },
    );
    if (picked !== older) return picked?.id;
  }
}

/** The sidecar opens the file itself, so it has to be on the sidecar's machine. */
export function localPath(uri: vscode.Uri): string {
  if (uri.scheme !== "file") throw new Error("Choose a file on the machine that holds the ledger.");
  return uri.fsPath;
}
