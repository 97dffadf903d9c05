import * as vscode from "vscode";
import type { Search, UsageGroup, UsageReport } from "../../protocol.generated";
import { messageOf } from "../../sidecar/error";
import type { Ledger } from "../../sidecar/ledger";
import { tellOf } from "../../sidecar/progress";
import { Refresher } from "../../views/refresher";
import { html } from "../../views/webviewHtml";
import { count, plain, title } from "../../wording";
import { type FromUsageView, type Grouping, GROUPINGS, type ToUsageView } from "./usageMessages";
import { cost, short, tokens } from "./usageWording";

const LEAST_PAUSE_MS = 2000;

/** The editor tab that shows usage. webview/usage/ draws it. */
export class UsagePanel implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private days = 0;
  private readonly refresher = new Refresher(() => this.redraw());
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
        void this.refresher.request();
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
      this.receive(message).catch(tellOf);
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
    return this.refresher.request();
  }

  private async redraw(): Promise<void> {
    if (!this.panel) return;
    const began = Date.now();
    await this.post(await this.read(this.days));
    this.pauseMs = Math.max(LEAST_PAUSE_MS, 5 * (Date.now() - began));
  }

  private async read(days: number): Promise<ToUsageView> {
    try {
      const asked = { groupings: [...GROUPINGS], filters: ofLast(days) };
      const listed = (await this.ledger.request("usageReports", asked)).reports;
      const reports = Object.fromEntries(GROUPINGS.map((by, at) => [by, listed[at]]));
      return { kind: "reports", reports: reports as Record<Grouping, UsageReport>, days };
    } catch (error) {
      return { kind: "notice", text: messageOf(error) };
    }
  }

  private async post(message: ToUsageView): Promise<void> {
    await this.panel?.webview.postMessage(message);
  }

  private async chooseChat(within: UsageGroup, name: string): Promise<void> {
    const { rows } = await this.ledger.request("usage", {
      by: "conversation",
      within,
      filters: ofLast(this.days),
    });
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

function ofLast(days: number): Search {
  return { query: days ? `after:${days - 1}d` : "" };
}
