import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { LedgerError, messageOf } from "../sidecar/error";
import type { Ledger } from "../sidecar/ledger";
import { title } from "../wording";
import type { FromWebview, Page, ToWebview } from "./replayMessages";

const TURNS_PER_PAGE = 50;

/** The editor tab that shows one page of one conversation. webview/ draws it. */
export class ReplayPanel implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private id = "";
  /** Where each page up to the shown one starts. */
  private starts = [0];
  private page?: Page;
  private loading = false;
  private stale = false;
  private readonly listeners: vscode.Disposable;

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly ledger: Ledger,
  ) {
    this.listeners = vscode.Disposable.from(
      ledger.onDidChangeContent(() => void this.refresh()),
      ledger.onDidChangeStatus(({ state }) => {
        const recording = state === "on";
        if (this.page && this.page.recording !== recording) this.post({ ...this.page, recording });
      }),
    );
  }

  show(id: string): void {
    this.id = id;
    this.starts = [0];
    this.page = undefined;
    if (this.panel) {
      this.panel.reveal();
      void this.refresh();
    } else {
      this.panel = this.createPanel();
    }
  }

  dispose(): void {
    this.listeners.dispose();
    this.panel?.dispose();
  }

  private createPanel(): vscode.WebviewPanel {
    const bundles = vscode.Uri.joinPath(this.extensionUri, "dist");
    const panel = vscode.window.createWebviewPanel(
      "chatledger.replay",
      "Replay",
      vscode.ViewColumn.Active,
      {
        enableScripts: true,
        enableForms: false,
        enableFindWidget: true,
        // Keeps the reader's place without `setState`, which the editor would write to disk.
        retainContextWhenHidden: true,
        localResourceRoots: [bundles],
      },
    );
    panel.webview.html = html(panel.webview, bundles);
    panel.webview.onDidReceiveMessage((message: FromWebview) => this.receive(message));
    panel.onDidDispose(() => (this.panel = this.page = undefined));
    return panel;
  }

  private receive(message: FromWebview): void {
    if (typeof message === "object") {
      void vscode.commands.executeCommand("chatledger.deleteTurn", { ...message, id: this.id });
      return;
    }
    if (message === "export" || message === "delete") {
      void vscode.commands.executeCommand(`chatledger.${message}`, this.id);
      return;
    }
    if (message === "previous" && this.starts.length > 1) this.starts.pop();
    const next = this.page?.conversation.next;
    if (message === "next" && next && next !== this.starts.at(-1)) this.starts.push(next);
    void this.refresh();
  }

  /** Changes that arrive during a read collapse into one more read. */
  private async refresh(): Promise<void> {
    this.stale = true;
    if (this.loading) return;
    this.loading = true;
    while (this.stale && this.panel) {
      this.stale = false;
      this.post(await this.read());
    }
    this.loading = false;
  }

  private async read(): Promise<ToWebview> {
    try {
      const params = { id: this.id, start: this.starts.at(-1), limit: TURNS_PER_PAGE };
      const conversation = await this.ledger.request("replay", params);
      if (!conversation.turns.length && this.starts.length > 1) {
        this.starts.pop();
        return await this.read();
      }
      const recording = this.ledger.status.state === "on";
      return { kind: "page", conversation, number: this.starts.length, recording };
    } catch (error) {
      const gone = error instanceof LedgerError && error.code === "not-found";
      return {
        kind: "notice",
        text: gone ? "This conversation is not in the ledger." : messageOf(error),
      };
    }
  }

  private post(message: ToWebview): void {
    if (!this.panel) return;
    this.page = message.kind === "page" ? message : undefined;
    this.panel.title = this.page ? `Replay: ${title(this.page.conversation.summary)}` : "Replay";
    void this.panel.webview.postMessage(message);
  }
}

function html(webview: vscode.Webview, bundles: vscode.Uri): string {
  const nonce = randomUUID();
  const url = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(bundles, name)).toString();
  return `<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta http-equiv="Content-Security-Policy"
    content="default-src 'none'; base-uri 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <link rel="stylesheet" nonce="${nonce}" href="${url("replay.css")}">
  <title>Replay</title>
</head>
<body><script nonce="${nonce}" src="${url("replay.js")}"></script></body>
</html>`;
}
