// What the rows of the history tree are, and how they look.
import * as vscode from "vscode";
import type { Summary, Workspace } from "../protocol.generated";
import {
  count,
  folderName,
  plain,
  sourceName,
  storedCalls,
  storedTurns,
  time,
  title,
} from "../wording";

export const LOAD_MORE = "chatledger.loadMore";

/** Commands get a row as their argument. Only a conversation's row has an `id`. */
export interface Row {
  item: vscode.TreeItem;
  id?: string;
  workspace?: Workspace;
  children?: Row[];
}

const { Collapsed, Expanded } = vscode.TreeItemCollapsibleState;

export function workspaceRow(workspace: Workspace, here: boolean, expanded: boolean): Row {
  const { path, gone, conversations } = workspace;
  const name = path === null ? "No workspace" : folderName(path);
  const item = new vscode.TreeItem(name, expanded ? Expanded : Collapsed);
  const size = count(conversations, "conversation");
  item.id = JSON.stringify([path]);
  item.description = [gone && "folder is gone", here && "this window", size]
    .filter(Boolean)
    .join(" · ");
  item.tooltip = lines(
    path === null ? "Empty windows, imported files and other programs" : plain(path),
    size,
    gone &&
      "The folder was moved, renamed or deleted. Locate Moved Folder gives its chats a new one.",
  );
  if (gone) item.contextValue = "workspace.gone";
  item.accessibilityInformation = { label: `${name}, ${item.description}` };
  item.iconPath = new vscode.ThemeIcon(gone ? "warning" : path === null ? "window" : "folder");
  return { item, workspace };
}

/** Lists the pinned conversations of every workspace. Each also stays in its place below. */
export function pinnedRow(conversations: Summary[]): Row {
  const item = new vscode.TreeItem("Pinned", Expanded);
  item.id = "pinned";
  item.iconPath = new vscode.ThemeIcon("pinned");
  const children = conversations.map((conversation) => {
    const row = conversationRow(conversation);
    const { workspace, source } = conversation;
    row.item.id = `pinned ${conversation.id}`;
    row.item.description = [workspace && folderName(workspace), sourceName(source)]
      .filter(Boolean)
      .join(" · ");
    return row;
  });
  return { item, children };
}

/** `conversations` come newest first. */
export function dateRows({ path }: Workspace, conversations: Summary[]): Row[] {
  const periods = new Map<string, Row[]>();
  for (const conversation of conversations) {
    const period = periodOf(conversation.updatedAt);
    const rows = periods.get(period) ?? [];
    rows.push(conversationRow(conversation));
    periods.set(period, rows);
  }
  return Array.from(periods, ([period, children]) => {
    const item = new vscode.TreeItem(period, Expanded);
    item.id = JSON.stringify([path, period]);
    return { item, children };
  });
}

export function loadMoreRow({ path }: Workspace, left: number): Row {
  const item = new vscode.TreeItem("Load more");
  item.description = count(left, "older conversation");
  item.iconPath = new vscode.ThemeIcon("ellipsis");
  item.command = { command: LOAD_MORE, title: "Load more", arguments: [path] };
  return { item };
}

function periodOf(at: number): string {
  const now = new Date();
  const since = (days: number) =>
    at >= new Date(now.getFullYear(), now.getMonth(), now.getDate() - days).getTime();
  if (since(0)) return "Today";
  if (since(1)) return "Yesterday";
  if (since(7)) return "Past week";
  return new Date(at).toLocaleDateString(undefined, { month: "long", year: "numeric" });
}

function conversationRow(conversation: Summary): Row {
  const { id, source, turns, updatedAt, pinned, sourceGone } = conversation;
  const item = new vscode.TreeItem(title(conversation));
  item.id = id;
  item.description = [
    source !== "vscode" && sourceName(source),
    count(turns, "turn"),
    pinned && "pinned",
  ]
    .filter(Boolean)
    .join(" · ");
  item.tooltip = lines(
    title(conversation),
    `${storedTurns(conversation)}, ${storedCalls(conversation)}`,
    time(updatedAt),
    `Source: ${sourceName(source)}`,
    sourceGone && "The file that it was read from is gone",
    pinned && "Pinned: the limits spare it",
  );
  item.iconPath = new vscode.ThemeIcon(
    pinned
      ? "pinned"
      : source === "fork" || conversation.sharedTurns
        ? "repo-forked"
        : "comment-discussion",
  );
  item.contextValue = pinned ? "conversation.pinned" : "conversation";
  item.command = { command: "chatledger.replay", title: "Replay", arguments: [id] };
  return { item, id };
}

function lines(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join("\n");
}
