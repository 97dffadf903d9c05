// No stable API says which chat is on screen. But each chat's input box is a text document, whose
// whole text the editor replaces when the user switches chats. After such a change, this module
// exports the chat, and the sidecar says which conversation it is.
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { largestChatSince } from "./chatFolders";
import type { LiveChat, Sighting } from "./liveChat";
import type { Summary } from "./protocol.generated";
import type { Ledger, LedgerStatus } from "./sidecar/ledger";

const INPUT_SCHEME = "chatSessionInput";
/** One switch sets the input box several times. */
const DEBOUNCE_MS = 200;
/** How long the status bar keeps the previous chat's count while the next is being identified. */
const GRACE_MS = 1_000;
/** In characters. An export blocks the window, so a larger chat is exported only when it opens. */
const LARGE = 1_500_000;
/** In bytes. If a recent chat is this large, a switch causes no export: it might be of that chat. */
const HUGE = 4_000_000;
const IN_USE_MS = 7 * 24 * 3_600_000;

/** The chat whose turns the status bar counts. */
export interface Counted {
  conversation: Summary | null;
  /** False if this may not be the chat on screen. The status bar then shows its title. */
  onScreen: boolean;
}

export class ChatOnScreen implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  /** Also fires after each change of the ledger's status. */
  readonly onDidChange = this.changed.event;
  /** Undefined while the chat on screen is unknown. */
  private seen?: Sighting;
  private large = false;
  /** An export from before this time may show a chat that has since left the screen. */
  private validFrom = 0;
  private lastStatus: LedgerStatus;
  private debounce?: NodeJS.Timeout;
  private grace?: NodeJS.Timeout;
  private readonly listeners: vscode.Disposable;

  constructor(
    private readonly ledger: Ledger,
    private readonly live: LiveChat,
  ) {
    this.lastStatus = ledger.status;
    const inputsChanged = (document: vscode.TextDocument) => {
      if (isInput(document)) this.doubt();
    };
    this.listeners = vscode.Disposable.from(
      this.changed,
      live.onDidSight((sighting) => this.accept(sighting)),
      ledger.onDidChangeStatus((status) => this.onStatus(status)),
      vscode.workspace.onDidChangeTextDocument((event) => this.onEdit(event)),
      vscode.workspace.onDidOpenTextDocument(inputsChanged),
      vscode.workspace.onDidCloseTextDocument(inputsChanged),
      vscode.window.tabGroups.onDidChangeTabs(({ changed }) => {
        if (severalInputs() && changed.some(({ isActive }) => isActive)) this.doubt();
      }),
    );
  }

  get counted(): Counted {
    const { seen } = this;
    const guess = this.ledger.status.conversation ?? null;
    // With several chats open, no event says which of their input boxes has the focus.
    if (!seen || severalInputs()) {
      return { conversation: seen?.conversation ?? guess, onScreen: false };
    }
    // The Chat view is empty, so count a newer chat from a terminal or a background agent.
    if (seen.empty && guess && guess.updatedAt > seen.at) {
      return { conversation: guess, onScreen: false };
    }
    return { conversation: seen.conversation, onScreen: true };
  }

  /** What is stored of the chat on screen: null for nothing, undefined if that cannot be learnt. */
  async find(): Promise<Summary | null | undefined> {
    if (!this.seen || severalInputs() || this.grace) {
      this.validFrom = Date.now();
      await Promise.race([this.look(), sleep(2 * GRACE_MS)]);
    }
    return this.seen && this.seen.at >= this.validFrom ? this.seen.conversation : undefined;
  }

  dispose(): void {
    clearTimeout(this.debounce);
    clearTimeout(this.grace);
    this.listeners.dispose();
  }

  private onEdit({ document, contentChanges: [change] }: vscode.TextDocumentChangeEvent): void {
    if (!isInput(document) || change?.text.length !== document.getText().length) return;
    // An empty edit of an empty box is always a switch of chats. Any other replacement of the whole
    // text may also be the first keystroke or a send.
    if (change.text === "" && change.rangeLength === 0) this.lookSoon();
    else this.doubt();
  }

  private onStatus(status: LedgerStatus): void {
    const before = this.lastStatus;
    this.lastStatus = status;
    if (status.state !== "on") {
      this.forget();
      return;
    }
    const { seen } = this;
    const current = seen?.conversation && seen.conversation.id === status.conversation?.id;
    if (current) seen.conversation = status.conversation ?? null;
    // A conversation that was just added or deleted may be the one on screen, such as a new fork.
    const cameOrWent = before.totals?.conversations !== status.totals?.conversations;
    const news =
      before.totals?.turns !== status.totals?.turns || before.fault?.code !== status.fault?.code;
    if (before.state !== "on") this.lookSoon();
    else if (!seen?.empty && (cameOrWent || (news && !current))) this.doubt();
    this.changed.fire();
  }

  /** Another chat may be on screen now. Checks by an export, unless the last chat was large. */
  private doubt(): void {
    if (this.large) this.forget();
    else this.lookSoon();
  }

  private lookSoon(): void {
    this.validFrom = Date.now();
    clearTimeout(this.debounce);
    this.debounce = setTimeout(() => void this.lookIfCheap(), DEBOUNCE_MS);
    this.grace ??= setTimeout(() => this.forget(), GRACE_MS);
  }

  private async lookIfCheap(): Promise<void> {
    const folder = this.ledger.facts.current.chatFolder;
    if (folder && (await largestChatSince(folder, Date.now() - IN_USE_MS)) > HUGE) this.forget();
    else await this.look();
  }

  private async look(): Promise<void> {
    if (this.ledger.status.state !== "on") return;
    await this.live.save(false).catch(() => this.forget());
  }

  private accept(sighting: Sighting): void {
    if (sighting.at < this.validFrom) return;
    this.validFrom = sighting.at;
    this.large = sighting.size > LARGE;
    this.show(sighting.size ? sighting : undefined);
  }

  private forget(): void {
    this.show(undefined);
  }

  private show(seen: Sighting | undefined): void {
    clearTimeout(this.grace);
    this.grace = undefined;
    this.seen = seen;
    this.changed.fire();
  }
}

function isInput({ uri }: vscode.TextDocument): boolean {
  return uri.scheme === INPUT_SCHEME;
}

function severalInputs(): boolean {
  return vscode.workspace.textDocuments.filter(isInput).length > 1;
}
