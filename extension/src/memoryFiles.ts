// The diff editor and Import Chat read files. These live in memory, so no chat touches the disk.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

const SCHEME = "chatledger-text";

export class MemoryFiles implements vscode.FileSystemProvider, vscode.Disposable {
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;
  private readonly files = new Map<string, Uint8Array>();
  private readonly registrations: vscode.Disposable;

  constructor() {
    this.registrations = vscode.Disposable.from(
      vscode.workspace.registerFileSystemProvider(SCHEME, this, { isReadonly: true }),
      vscode.window.tabGroups.onDidChangeTabs(({ closed }) => {
        const open = vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs.flatMap(urisOf));
        for (const uri of closed.flatMap(urisOf)) {
          if (!open.some(({ path }) => path === uri.path)) this.release(uri);
        }
      }),
    );
  }

  /**
   * Serves `text` as a file until it is released or its diff editor closes.
   * The editor writes `name` to disk, so it must hold no text of a chat.
   */
  hold(name: string, text: string): vscode.Uri {
    const path = `/${randomUUID()}/${name}`;
    this.files.set(path, new TextEncoder().encode(text));
    return vscode.Uri.from({ scheme: SCHEME, path });
  }

  release(uri: vscode.Uri): void {
    this.files.delete(uri.path);
  }

  stat(uri: vscode.Uri): vscode.FileStat {
    return { type: vscode.FileType.File, ctime: 0, mtime: 0, size: this.readFile(uri).length };
  }

  readFile(uri: vscode.Uri): Uint8Array {
    const content = this.files.get(uri.path);
    if (!content) throw vscode.FileSystemError.FileNotFound(uri);
    return content;
  }

  watch = () => vscode.Disposable.from();
  readDirectory = () => [];
  writeFile = refuse;
  createDirectory = refuse;
  delete = refuse;
  rename = refuse;

  dispose(): void {
    this.registrations.dispose();
  }
}

function urisOf({ input }: vscode.Tab): vscode.Uri[] {
  return input instanceof vscode.TabInputTextDiff ? [input.original, input.modified] : [];
}

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}
