// No stable API says which chat is on screen. But each chat's input box is a text document, whose
// whole text the editor sets whenever the box is given another chat. An export then tells which.
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { largestChatSince } from "./chatFolders";
import type { LiveChat, Sighting } from "./liveChat";
import type { Summary } from "./protocol.generated";
import type { Ledger, LedgerStatus } from "./sidecar/ledger";

const INPUT_SCHEME = "chatSessionInput";
/** One switch sets the input box several times. */
const DEBOUNCE_MS = 200;
/** The last chat's count may stand for this long while the next chat is being identified. */
const GRACE_MS = 1_000;
/** In characters. An export blocks the window, so a larger chat is exported only when it opens. */
const LARGE = 1_500_000;
/** In bytes. While a chat this large is in use, any switch may be to it, so none is followed. */
const HUGE = 4_000_000;
const IN_USE_MS = 7 * 24 * 3_600_000;

/** The chat whose turns the status bar counts. */
export interface Counted {
  conversation: Summary | null;
  /** False if this may be another chat than the one on screen, so that it has to be named. */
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
    // Nothing signals a move of the focus from one chat's box to another's.
    if (!seen || severalInputs()) {
      return { conversation: seen?.conversation ?? guess, onScreen: false };
    }
    // Beside an empty Chat view, an agent may be at work in a terminal or in the background.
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
    // Only a switch replaces nothing with nothing. With a draft in the box, it looks like typing.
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
    // A conversation that came or went may be the one on screen, such as a fork of the last one.
    const cameOrWent = before.totals?.conversations !== status.totals?.conversations;
    const news =
      before.totals?.turns !== status.totals?.turns || before.fault?.code !== status.fault?.code;
    if (before.state !== "on") this.lookSoon();
    else if (!seen?.empty && (cameOrWent || (news && !current))) this.doubt();
    this.changed.fire();
  }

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
