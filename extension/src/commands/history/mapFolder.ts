import { homedir } from "node:os";
import * as vscode from "vscode";
import type { Workspace } from "../../protocol.generated";
import type { Ledger } from "../../sidecar/ledger";
import { count, folderName, plain } from "../../wording";
import { localPath, STAY_OPEN } from "../pick";

/** A row of the history tree, or nothing. */
export type WorkspaceTarget = { workspace?: Workspace } | undefined;

/** Asks where a workspace's folder is now, and moves its conversations there. */
export async function mapFolder(ledger: Ledger, target: WorkspaceTarget): Promise<void> {
  const old = target?.workspace?.path ?? (await chooseGone(ledger));
  if (!old) return;
  const isFile = old.endsWith(".code-workspace");
  const [chosen] =
    (await vscode.window.showOpenDialog({
      title: `Where is ${folderName(old)} now?`,
      openLabel: "Choose",
      defaultUri: vscode.Uri.file(homedir()),
      canSelectFiles: isFile,
      canSelectFolders: !isFile,
    })) ?? [];
  if (!chosen) return;
  const folder = localPath(chosen);
  const { conversations } = await ledger.request("mapFolder", { old, new: folder });
  void vscode.window.showInformationMessage(
    `Moved ${count(conversations, "conversation")} to ${plain(folder)}.`,
  );
}

async function chooseGone(ledger: Ledger): Promise<string | undefined> {
  const { workspaces } = await ledger.request("workspaces", {});
  const choices = workspaces.flatMap(({ path, gone, conversations }) =>
    gone && path
      ? {
          label: folderName(path),
          description: count(conversations, "conversation"),
          detail: plain(path),
          path,
        }
      : [],
  );
  if (!choices.length) {
    void vscode.window.showInformationMessage("No workspace's folder is gone.");
    return undefined;
  }
  const options = { ...STAY_OPEN, title: "Locate a moved folder", matchOnDetail: true };
  return (await vscode.window.showQuickPick(choices, options))?.path;
}
