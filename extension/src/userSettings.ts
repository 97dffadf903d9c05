// code-server keeps one settings.json for all its windows, and tells none of them when it changes.
// A window reads the file again only after it has changed a setting itself.
import { unwatchFile, watchFile } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";

const POLL_MS = 500;

/** The file exists only if the editor keeps its user's data on the machine that runs this code. */
export function userSettingsFile(context: vscode.ExtensionContext): string {
  return path.join(context.globalStorageUri.fsPath, "..", "..", "settings.json");
}

/** Makes a window in a browser see what the user changes in another window, or in the file. */
export function followUserSettings(context: vscode.ExtensionContext): vscode.Disposable {
  if (vscode.env.uiKind !== vscode.UIKind.Web) return vscode.Disposable.from();
  const file = userSettingsFile(context);
  const reread = () => {
    // Removing a setting that does not exist writes nothing, but counts as a change of a setting.
    vscode.workspace
      .getConfiguration("chatledger")
      .update("noSuchSetting", undefined, vscode.ConfigurationTarget.Global)
      .then(undefined, () => undefined);
  };
  watchFile(file, { interval: POLL_MS, persistent: false }, reread);
  return new vscode.Disposable(() => unwatchFile(file, reread));
}
