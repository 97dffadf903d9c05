// No API names the folders in which the editor saves chats, so they are derived from the
// paths of this extension's own storage.
import { readdir, stat } from "node:fs/promises";
import * as path from "node:path";
import type * as vscode from "vscode";

export function windowChatFolder(context: vscode.ExtensionContext): string {
  if (!context.storageUri) return emptyWindowChatFolder(context);
  const storage = path.dirname(context.storageUri.fsPath);
  // A second window on a workspace stores under "<id>-1", but its chats stay under "<id>".
  const id = path.basename(storage).replace(/(?<=.)-[1-9]$/, "");
  return path.join(storage, "..", id, "chatSessions");
}

export function editorChatFolders(context: vscode.ExtensionContext): string[] {
  const workspaces = path.join(context.globalStorageUri.fsPath, "..", "..", "workspaceStorage");
  return [workspaces, emptyWindowChatFolder(context)];
}

/** The size in bytes of the largest chat file in the folder that was written since that time. */
export async function largestChatSince(folder: string, since: number): Promise<number> {
  const names = await readdir(folder).catch(() => []);
  const files = await Promise.all(
    names.map((name) => stat(path.join(folder, name)).catch(() => undefined)),
  );
  return files.reduce(
    (largest, file) => (file && file.mtimeMs >= since ? Math.max(largest, file.size) : largest),
    0,
  );
}

function emptyWindowChatFolder(context: vscode.ExtensionContext): string {
  return path.join(context.globalStorageUri.fsPath, "..", "emptyWindowChatSessions");
}
