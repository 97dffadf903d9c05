import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { onDidEndSending, sending } from "../commands/chat/send";
import { ensureOn } from "../commands/consent";
import type { Author, Edit, Summary } from "../protocol.generated";
import { LedgerError, messageOf } from "../sidecar/error";
import type { Ledger } from "../sidecar/ledger";
import { tellOf } from "../sidecar/progress";
import { clipped, title } from "../wording";
import { changedElsewhere } from "./changedElsewhere";
import { Refresher } from "./refresher";
import {
  type Bookmark,
  COMMANDS,
  type FromWebview,
  type Place,
  type Shown,
  type ToWebview,
} from "./replayMessages";
import { html } from "./webviewHtml";

const VIEW_TYPE = "chatledger.replay";
const TURNS_PER_PAGE = 50;
const TAB_LENGTH = 40;

/** The editor tab that shows one page of one conversation. webview/ draws it. */
export class ReplayPanel implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private id = "";
  private place: Place = { everyBranch: true };
  private visit = 0;
  private shown?: Shown;
  private readonly refresher = new Refresher(() => this.redraw());
  private readonly listeners: vscode.Disposable;

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly ledger: Ledger,
  ) {
    let before = ledger.status;
    this.listeners = vscode.Disposable.from(
      vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, {
        deserializeWebviewPanel: (panel, bookmark: Bookmark | undefined) => {
          this.reopen(panel, bookmark);
          return Promise.resolve();
        },
      }),
      ledger.onDidChangeContent(() => {
        const summary = this.refresher.reading ? undefined : this.shown?.page.summary;
        const elsewhere = summary && changedElsewhere(before, ledger.status, summary);
        before = ledger.status;
        void (elsewhere ? this.refreshIfChanged(summary) : this.refresher.request());
      }),
      onDidEndSending(() => void this.refresher.request()),
      ledger.onDidChangeStatus(() => {
        const now = this.standing();
        if (
          this.shown &&
          (this.shown.recording !== now.recording || this.shown.mirror !== now.mirror)
        )
          this.draw({ ...this.shown, ...now });
      }),
    );
  }

  /** Opens a conversation: at its start, or at a turn and the text that was found in it. */
  show(id: string, turnId?: string, snippet?: string, matches?: string[]): void {
    this.open(id, { turnId, snippet, matches });
  }

  /** Opens a conversation at the step that wrote some lines. */
  showEdit({ conversationId, turnId, step, file }: Author): void {
    this.open(conversationId, { turnId, edit: { step, file } });
  }

  private open(id: string, place: Partial<Place>): void {
    this.id = id;
    this.go(place);
    if (this.panel) this.panel.reveal();
    else this.createPanel();
  }

  dispose(): void {
    this.listeners.dispose();
  }

  private standing(): Pick<Shown, "recording" | "mirror"> {
    const { state, health } = this.ledger.status;
    return { recording: state === "on", mirror: health?.mirror?.notice };
  }

  private createPanel(): void {
    // After a reload, the editor hands a tab back only when it comes into view. This replaces it.
    const waiting = vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs.filter(isReplay));
    if (waiting.length) void vscode.window.tabGroups.close(waiting, true);
    this.attach(
      vscode.window.createWebviewPanel(VIEW_TYPE, "Replay", vscode.ViewColumn.Active, {
        enableFindWidget: true,
        // Keeps open folds and a fork's edits, which must not go to disk with the bookmark.
        retainContextWhenHidden: true,
      }),
    );
  }

  private reopen(panel: vscode.WebviewPanel, bookmark: Bookmark | undefined): void {
    if (this.panel || !bookmark) {
      panel.dispose();
      return;
    }
    const { id, ...place } = bookmark;
    this.id = id;
    this.go(place);
    this.attach(panel);
  }

  private attach(panel: vscode.WebviewPanel): void {
    const bundles = vscode.Uri.joinPath(this.extensionUri, "dist");
    panel.webview.options = {
      enableScripts: true,
      enableForms: false,
      localResourceRoots: [bundles],
    };
    panel.webview.html = html(panel.webview, bundles, "replay", "Replay");
    panel.webview.onDidReceiveMessage((message: FromWebview) => {
      this.receive(message).catch(tellOf);
    });
    panel.onDidDispose(() => (this.panel = this.shown = undefined));
    this.panel = panel;
  }

  private async receive(message: FromWebview): Promise<void> {
    // The message is about the conversation on screen, even if another one is loading.
    const id = this.shown?.page.summary.id ?? this.id;
    switch (message.kind) {
      case "ready":
        return this.refresher.request();
      case "go": {
        this.go({ turnId: this.place.turnId, matches: this.place.matches, ...message.to });
        return;
      }
      case "parent":
        return this.showParent(message.id, message.turnId);
      case "copy":
        return vscode.env.clipboard.writeText(message.text);
      case "draft": {
        if (!(await ensureOn(this.ledger))) return;
        const { turnId } = message;
        const { sections } = await this.ledger.request("draft", { id, turnId });
        this.post({ kind: "draft", turnId, sections });
        return;
      }
      case "fork":
        return this.fork(id, message.turnId, message.edits, message.send);
      case "run": {
        const { command, what } = message;
        if (!COMMANDS.includes(command)) return;
        const turnId = message.turnId ?? (command === "restore" ? await this.tip(id) : undefined);
        await vscode.commands.executeCommand(`chatledger.${command}`, { id, turnId, what });
      }
    }
  }

  private go(to: Partial<Place>): void {
    this.place = { everyBranch: this.place.everyBranch, ...to };
    this.visit++;
    void this.refresher.request();
  }

  /** The last turn of the branch that the reader has switched to, if any. */
  private async tip(id: string): Promise<string | undefined> {
    const { turnId, everyBranch } = this.place;
    if (everyBranch || !turnId) return undefined;
    const { pages } = await this.ledger.request("page", { id, turnId, limit: 1 });
    const { turns } = await this.ledger.request("page", { id, turnId, limit: 1, page: pages - 1 });
    return turns[0]?.id;
  }

  private async showParent(id: string, turnId?: string | null): Promise<void> {
    try {
      const parent = await this.ledger.request("page", { id, turnId, limit: 1 });
      this.show(parent.summary.id, parent.turnId ?? undefined);
    } catch (error) {
      if (!isGone(error)) throw error;
      void vscode.window.showInformationMessage("The parent was deleted, or never stored.");
    }
  }

  private async fork(id: string, turnId: string, edits: Edit[], send: boolean): Promise<void> {
    let fork;
    try {
      fork = await this.ledger.request("fork", { id, turnId, edits });
    } catch (error) {
      this.post({ kind: "forked", error: messageOf(error) });
      return;
    }
    this.post({ kind: "forked" });
    this.id = fork.conversationId;
    this.go({});
    const target = { id: fork.conversationId, turnId: fork.turnId };
    if (send) await vscode.commands.executeCommand("chatledger.sendFork", target);
  }

  /** One status can cover several writes, so this checks the summary, which is small. */
  private async refreshIfChanged(summary: Summary): Promise<void> {
    const status = await this.ledger
      .request("status", { sessionId: summary.id })
      .catch(() => undefined);
    if (!isDeepStrictEqual(status?.conversation, summary)) await this.refresher.request();
  }

  private async redraw(): Promise<void> {
    if (!this.panel) return;
    const { visit } = this;
    const message = await this.read(this.id, this.place, visit);
    if (visit === this.visit) this.draw(message);
  }

  private async read(id: string, place: Place, visit: number): Promise<ToWebview> {
    const { turnId, everyBranch } = place;
    try {
      const params = { id, turnId, everyBranch, page: place.page, limit: TURNS_PER_PAGE };
      const page = await this.ledger.request("page", params);
      return {
        kind: "page",
        page,
        place,
        visit,
        sending: sending.has(page.summary.id),
        ...this.standing(),
      };
    } catch (error) {
      if (!isGone(error)) return { kind: "notice", text: messageOf(error) };
      if (!turnId) return { kind: "notice", text: "This conversation is not in the ledger." };
      // Perhaps only the turn was deleted, so try the conversation without it.
      const page = this.shown?.visit === visit ? this.shown.page.page : undefined;
      if (visit === this.visit) this.place = { everyBranch, page };
      return this.read(id, { everyBranch, page }, visit);
    }
  }

  private draw(message: ToWebview): void {
    if (!this.panel) return;
    this.shown = message.kind === "page" ? message : undefined;
    this.panel.title = this.shown
      ? `Replay: ${clipped(title(this.shown.page.summary), TAB_LENGTH)}`
      : "Replay";
    this.post(message);
  }

  private post(message: ToWebview): void {
    void this.panel?.webview.postMessage(message);
  }
}

function isReplay({ input }: vscode.Tab): boolean {
  return input instanceof vscode.TabInputWebview && input.viewType.endsWith(VIEW_TYPE);
}

function isGone(error: unknown): boolean {
  return error instanceof LedgerError && error.code === "not-found";
}
