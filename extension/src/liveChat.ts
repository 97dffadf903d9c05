// No stable API reads a chat, so this runs the editor's export command on a file system in memory.
import * as vscode from "vscode";
import { editorIsAtLeast } from "./editorVersion";
import type { SnapshotResult, Summary } from "./protocol.generated";
import type { Ledger } from "./sidecar/ledger";

const SCHEME = "chatledger-snapshot";
/** An older editor may ignore the command's target and open a save dialog. */
const OLDEST_MINOR = 114;
/** An export that takes this long may be waiting for the user in a dialog. */
const STUCK_MS = 20_000;

/** What one export showed about the chat in focus. */
export interface Sighting {
  /** When the export was asked for. */
  at: number;
  /** In characters. It is 0 if no chat is open, or if the editor gave no export. */
  size: number;
  /** The chat has no turn yet. */
  empty: boolean;
  conversation: Summary | null;
}

export function isEmptyChat(exported: string): boolean {
  return /"requests":\s*\[\]/.test(exported.slice(0, 500));
}

/** A write-only file system in memory, which receives the editor's exports. */
class Inbox implements vscode.FileSystemProvider {
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;
  private readonly awaited = new Map<string, Uint8Array>();
  private serial = 0;
  /** True once the editor has written here, which proves that its export opens no save dialog. */
  reached = false;

  /** Returns the bytes that `write` wrote to its target, which may be none. */
  async receive(write: (target: vscode.Uri) => Promise<void>): Promise<Uint8Array | undefined> {
    const path = `/${++this.serial}.json`;
    this.awaited.set(path, new Uint8Array());
    try {
      await write(vscode.Uri.from({ scheme: SCHEME, path }));
      return this.awaited.get(path);
    } finally {
      this.awaited.delete(path);
    }
  }

  stat(uri: vscode.Uri): vscode.FileStat {
    const type = uri.path === "/" ? vscode.FileType.Directory : vscode.FileType.File;
    return { type, ctime: 0, mtime: 0, size: 0 };
  }

  writeFile(uri: vscode.Uri, content: Uint8Array): void {
    this.reached = true;
    if (!this.awaited.has(uri.path)) refuse(uri);
    this.awaited.set(uri.path, content);
  }

  watch = () => vscode.Disposable.from();
  readDirectory = () => [];
  readFile = refuse;
  createDirectory = refuse;
  delete = refuse;
  rename = refuse;
}

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}

/** Exports the chat in focus and sends it to the sidecar, which says which conversation it is. */
export class LiveChat implements vscode.Disposable {
  private readonly sighted = new vscode.EventEmitter<Sighting>();
  readonly onDidSight = this.sighted.event;
  private readonly inbox = new Inbox();
  private readonly registrations: vscode.Disposable;
  private stuck = false;
  private exporting?: Promise<string | null>;

  constructor(private readonly ledger: Ledger) {
    this.registrations = vscode.Disposable.from(
      this.sighted,
      vscode.workspace.registerFileSystemProvider(SCHEME, this.inbox, { isCaseSensitive: true }),
      // A failure shows in the status, so it needs no handling here.
      ledger.onDidWantSnapshot(() => void this.save(false).catch(() => undefined)),
    );
  }

  /** Stores a snapshot of the chat in focus. Returns undefined if the editor cannot export. */
  async save(manual: boolean): Promise<SnapshotResult | undefined> {
    const at = Date.now();
    const text = await this.read();
    const result = await this.ledger.request("snapshot", { text, manual });
    const { conversation } = result;
    this.sighted.fire({
      at,
      size: text?.length ?? 0,
      empty: isEmptyChat(text ?? ""),
      conversation,
    });
    return text === null ? undefined : result;
  }

  /** The export of the chat in focus: empty if there is none, null if the editor gave none. */
  async read(): Promise<string | null> {
    // An export that is under way may be of a chat that has since left the screen.
    await this.exporting;
    return (this.exporting ??= this.export().finally(() => delete this.exporting));
  }

  dispose(): void {
    this.registrations.dispose();
  }

  private async export(): Promise<string | null> {
    if ((this.stuck && !this.inbox.reached) || !editorIsAtLeast(OLDEST_MINOR)) return null;
    try {
      return new TextDecoder().decode(await this.inbox.receive((target) => this.run(target)));
    } catch {
      return null;
    }
  }

  private run(target: vscode.Uri): Promise<void> {
    return new Promise((resolve, reject) => {
      const deadline = setTimeout(() => {
        this.stuck = true;
        reject(new Error("The export did not end."));
      }, STUCK_MS);
      Promise.resolve(vscode.commands.executeCommand("workbench.action.chat.export", target))
        .then(() => resolve(), reject)
        .finally(() => clearTimeout(deadline));
    });
  }
}
