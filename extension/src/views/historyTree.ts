import * as vscode from "vscode";
import type { Summary } from "../protocol.generated";
import { messageOf } from "../sidecar/error";
import type { Ledger } from "../sidecar/ledger";
import { count, plain, storedTurns, time, title } from "../wording";
import { headline } from "./statusBar";

const PAGE = 200;
const LOAD_MORE = "chatledger.loadMore";

export class HistoryTree implements vscode.TreeDataProvider<vscode.TreeItem>, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view: vscode.TreeView<vscode.TreeItem>;
  private readonly listeners: vscode.Disposable;
  private pages = 1;
  private empty = true;

  constructor(private readonly ledger: Ledger) {
    this.view = vscode.window.createTreeView("chatledger.history", { treeDataProvider: this });
    this.listeners = vscode.Disposable.from(
      this.view,
      this.changed,
      ledger.onDidChangeContent(() => this.changed.fire()),
      ledger.onDidChangeStatus(() => this.showState()),
      vscode.commands.registerCommand(LOAD_MORE, () => {
        this.pages++;
        this.changed.fire();
      }),
    );
  }

  getTreeItem(item: vscode.TreeItem): vscode.TreeItem {
    return item;
  }

  async getChildren(): Promise<vscode.TreeItem[]> {
    if (!this.ledger.facts.optedIn) return [];
    try {
      const rows = await this.load();
      this.empty = rows.length === 0;
      this.showState();
      return rows;
    } catch (error) {
      this.empty = true;
      this.view.message =
        this.ledger.status.state === "unavailable" ? undefined : plain(messageOf(error));
      return [];
    }
  }

  dispose(): void {
    this.listeners.dispose();
  }

  private async load(): Promise<vscode.TreeItem[]> {
    // By id, because a write between two pages can put a conversation on both.
    const rows = new Map<string, vscode.TreeItem>();
    let left = 1;
    for (let offset = 0; left > 0 && offset < this.pages * PAGE; offset += PAGE) {
      const { conversations, total } = await this.ledger.request("list", { offset, limit: PAGE });
      for (const conversation of conversations) rows.set(conversation.id, row(conversation));
      left = total - offset - conversations.length;
    }
    return left > 0 ? [...rows.values(), loadMoreRow(left)] : [...rows.values()];
  }

  /** A message hides the welcome content, which says the same for an empty tree. */
  private showState(): void {
    const { status } = this.ledger;
    const quiet = this.empty || status.state === "on" || status.state === "starting";
    this.view.message = quiet ? undefined : headline(status);
  }
}

function row(conversation: Summary): vscode.TreeItem {
  const { id, turns, toolCalls, updatedAt, workspace, pinned } = conversation;
  const item = new vscode.TreeItem(title(conversation));
  item.id = id;
  item.description = count(turns, "turn") + (pinned ? " · pinned" : "");
  item.tooltip = [
    title(conversation),
    `${storedTurns(conversation)}, ${count(toolCalls, "tool call")}`,
    time(updatedAt),
    plain(workspace ?? "No workspace"),
    pinned && "Pinned: the limits spare it",
  ]
    .filter(Boolean)
    .join("\n");
  item.iconPath = new vscode.ThemeIcon(pinned ? "pinned" : "comment-discussion");
  item.contextValue = pinned ? "conversation.pinned" : "conversation";
  item.command = { command: "chatledger.replay", title: "Replay", arguments: [id] };
  return item;
}

function loadMoreRow(left: number): vscode.TreeItem {
  const item = new vscode.TreeItem("Load more");
  item.description = count(left, "older conversation");
  item.iconPath = new vscode.ThemeIcon("ellipsis");
  item.command = { command: LOAD_MORE, title: "Load more" };
  return item;
}
