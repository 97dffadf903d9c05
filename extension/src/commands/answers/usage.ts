import * as vscode from "vscode";
import type { UsageGroup, UsageQuery, UsageReport } from "../../protocol.generated";
import { messageOf } from "../../sidecar/error";
import type { Ledger } from "../../sidecar/ledger";
import { html } from "../../views/webviewHtml";
import { count, plain, title } from "../../wording";
import { type FromUsageView, type Grouping, GROUPINGS, type ToUsageView } from "./usageMessages";
import { cost, short, tokens } from "./usageWording";

const LEAST_PAUSE_MS = 2000;

/** The editor tab that shows usage. webview/usage/ draws it. */
export class UsagePanel implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private days = 0;
  private stale = false;
  private loading = false;
  private pause?: NodeJS.Timeout;
  private pauseMs = LEAST_PAUSE_MS;
  private readonly listener: vscode.Disposable;

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly ledger: Ledger,
  ) {
    // An agent at work changes the ledger all the time, and each report reads every turn.
    this.listener = ledger.onDidChangeContent(() => {
      if (!this.panel?.visible) return;
      this.pause ??= setTimeout(() => {
        this.pause = undefined;
        void this.refresh();
      }, this.pauseMs);
    });
  }

  show(): void {
    if (this.panel) {
      this.panel.reveal();
      return;
    }
    const bundles = vscode.Uri.joinPath(this.extensionUri, "dist");
    const panel = vscode.window.createWebviewPanel(
      "chatledger.usage",
      "Chat Usage",
      vscode.ViewColumn.Active,
      { enableScripts: true, enableForms: false, localResourceRoots: [bundles] },
    );
    panel.webview.html = html(panel.webview, bundles, "usage", "Chat Usage");
    panel.webview.onDidReceiveMessage((message: FromUsageView) => {
      this.receive(message).catch((error: unknown) => {
        void vscode.window.showErrorMessage(`Chat Ledger: ${plain(messageOf(error))}`);
      });
    });
    panel.onDidDispose(() => (this.panel = undefined));
    this.panel = panel;
  }

  dispose(): void {
    clearTimeout(this.pause);
    this.listener.dispose();
  }

  private async receive(message: FromUsageView): Promise<void> {
    if (message.kind === "chats") return this.chooseChat(message.within, message.name);
    this.days = message.days;
    return this.refresh();
  }

  private report(days: number, asked: UsageQuery): Promise<UsageReport> {
    const query = days ? `after:${days - 1}d` : "";
    return this.ledger.request("usage", { ...asked, filters: { query } });
  }

  /** Any number of changes during a read cause one more read. */
  private async refresh(): Promise<void> {
    this.stale = true;
    if (this.loading) return;
    this.loading = true;
    while (this.stale && this.panel) {
      this.stale = false;
      const began = Date.now();
      await this.post(await this.read(this.days));
      this.pauseMs = Math.max(LEAST_PAUSE_MS, 5 * (Date.now() - began));
    }
    this.loading = false;
  }

  private async read(days: number): Promise<ToUsageView> {
    try {
      const reports = {} as Record<Grouping, UsageReport>;
      for (const by of GROUPINGS) reports[by] = await this.report(days, { by });
      return { kind: "reports", reports, days };
    } catch (error) {
      return { kind: "notice", text: messageOf(error) };
    }
  }

  private async post(message: ToUsageView): Promise<void> {
    await this.panel?.webview.postMessage(message);
  }

  private async chooseChat(within: UsageGroup, name: string): Promise<void> {
    const { rows } = await this.report(this.days, { by: "conversation", within });
    const chosen = await vscode.window.showQuickPick(
      rows.map((row) => ({
        id: row.key,
        label: title({ title: row.title ?? "" }),
        detail: [
          `Cost: ${cost(row)}`,
          `Tokens: ${short(tokens(row))}`,
          row.turns && count(row.turns, "turn"),
        ]
          .filter(Boolean)
          .join(" · "),
      })),
      { title: `Chats: ${plain(name)}`, placeHolder: "Choose a chat to replay" },
    );
    if (chosen) await vscode.commands.executeCommand("chatledger.replay", chosen.id);
  }
}
