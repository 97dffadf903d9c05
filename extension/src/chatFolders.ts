// No API names the folders in which the editor saves chats, but they lie beside our own storage.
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

function emptyWindowChatFolder(context: vscode.ExtensionContext): string {
  return path.join(context.globalStorageUri.fsPath, "..", "emptyWindowChatSessions");
}
