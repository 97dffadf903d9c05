import * as vscode from "vscode";
import type { Summary, Workspace } from "../protocol.generated";
import { messageOf } from "../sidecar/error";
import type { Ledger } from "../sidecar/ledger";
import { plain } from "../wording";
import { dateRows, LOAD_MORE, loadMoreRow, pinnedRow, type Row, workspaceRow } from "./historyRows";
import { headline } from "./statusBar";

const PAGE = 200;

/** Workspaces, then dates, then conversations. A workspace is read when it is expanded. */
export class HistoryTree implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view: vscode.TreeView<Row>;
  private readonly listeners: vscode.Disposable;
  /** How many pages of each workspace are shown, where it is more than one. */
  private readonly pages = new Map<Workspace["path"], number>();
  /** What was read for the root and for each workspace since the last refresh. */
  private readonly shown = new Map<Row | undefined, Promise<Row[]>>();
  private empty = true;

  constructor(private readonly ledger: Ledger) {
    this.view = vscode.window.createTreeView("chatledger.history", {
      treeDataProvider: this,
      canSelectMany: true,
    });
    this.listeners = vscode.Disposable.from(
      this.view,
      this.changed,
      ledger.onDidChangeContent(() => void this.refreshIfStale()),
      ledger.onDidChangeStatus(() => this.showState()),
      vscode.commands.registerCommand(LOAD_MORE, (path: Workspace["path"]) => {
        this.pages.set(path, (this.pages.get(path) ?? 1) + 1);
        this.refresh();
      }),
    );
  }

  getTreeItem(row: Row): vscode.TreeItem {
    return row.item;
  }

  getChildren(parent?: Row): Row[] | Promise<Row[]> {
    if (parent?.children) return parent.children;
    const rows = this.read(parent);
    this.shown.set(parent, rows);
    return rows;
  }

  dispose(): void {
    this.listeners.dispose();
  }

  private refresh(): void {
    this.shown.clear();
    this.changed.fire();
  }

  /** Refreshes only if a row changed: during a refresh, VS Code runs menu commands without a row. */
  private async refreshIfStale(): Promise<void> {
    for (const [parent, rows] of [...this.shown]) {
      if (JSON.stringify(await rows) !== JSON.stringify(await this.read(parent))) {
        this.refresh();
        return;
      }
    }
  }

  private async read(parent?: Row): Promise<Row[]> {
    if (!this.ledger.facts.optedIn) return [];
    try {
      return await (parent?.workspace ? this.dates(parent.workspace) : this.workspaces());
    } catch (error) {
      this.empty = true;
      this.view.message =
        this.ledger.status.state === "unavailable" ? undefined : plain(messageOf(error));
      return [];
    }
  }

  /** This window's workspace comes first, after the pins. The first workspace is expanded. */
  private async workspaces(): Promise<Row[]> {
    const { workspaces } = await this.ledger.request("workspaces", {});
    this.empty = workspaces.length === 0;
    this.showState();
    const isHere = ({ path }: Workspace) => path === (this.ledger.facts.current.workspace ?? null);
    const { conversations } = await this.ledger.request("list", { pinned: true, limit: PAGE });
    const rows = workspaces
      .toSorted((a, b) => Number(isHere(b)) - Number(isHere(a)))
      .map((workspace, index) => workspaceRow(workspace, isHere(workspace), index === 0));
    return conversations.length ? [pinnedRow(conversations), ...rows] : rows;
  }

  private async dates(workspace: Workspace): Promise<Row[]> {
    // Keyed by id, because a write between two pages can put a conversation on both.
    const found = new Map<string, Summary>();
    const end = (this.pages.get(workspace.path) ?? 1) * PAGE;
    let left = 1;
    for (let offset = 0; left > 0 && offset < end; offset += PAGE) {
      const params = { workspace: workspace.path, offset, limit: PAGE };
      const { conversations, total } = await this.ledger.request("list", params);
      for (const conversation of conversations) found.set(conversation.id, conversation);
      left = total - offset - conversations.length;
    }
    const rows = dateRows(workspace, [...found.values()]);
    return left > 0 ? [...rows, loadMoreRow(workspace, left)] : rows;
  }

  /** An empty tree gets no message, which would hide the welcome content that gives the state. */
  private showState(): void {
    const { status } = this.ledger;
    const quiet = this.empty || status.state === "on" || status.state === "starting";
    this.view.message = quiet ? undefined : headline(status);
  }
}
