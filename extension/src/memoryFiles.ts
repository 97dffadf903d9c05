// Import Chat reads files. These live in memory, so no chat touches the disk.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

const SCHEME = "chatledger-text";

export class MemoryFiles implements vscode.FileSystemProvider, vscode.Disposable {
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;
  private readonly files = new Map<string, Uint8Array>();
  private readonly registration: vscode.Disposable;

  constructor() {
    const options = { isReadonly: true };
    this.registration = vscode.workspace.registerFileSystemProvider(SCHEME, this, options);
  }

  /**
   * Serves `text` as a file until it is released.
   * The editor may write `name` to disk, so it must hold no text of a chat.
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
    this.registration.dispose();
  }
}

export function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}
