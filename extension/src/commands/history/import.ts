import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import * as vscode from "vscode";
import { editorChatFolders, windowChatFolder } from "../../chatFolders";
import { AGENT_NAMES, type ImportParams, type ImportReport } from "../../protocol.generated";
import type { Ledger } from "../../sidecar/ledger";
import { showingProgress, tellOf } from "../../sidecar/progress";
import { count, folderName, plain, turnsIn } from "../../wording";
import { ensureOn } from "../consent";
import { localPath, STAY_OPEN } from "../pick";
import { PENDING } from "../removal/remove";
import { place, showProblems } from "../upkeep/problems";

const NAMED_PROBLEMS = 3;

export async function importChats(context: vscode.ExtensionContext, ledger: Ledger): Promise<void> {
  if (!(await ensureOn(ledger))) return;
  const paths = await choosePaths(context, ledger);
  if (!paths) return;
  if (!paths.length) {
    void vscode.window.showInformationMessage("No chats are saved there yet.");
    return;
  }
  await importPaths(ledger, paths, false);
}

async function importPaths(
  ledger: Ledger,
  paths: string[],
  restoreDeleted: boolean,
): Promise<void> {
  const run = (more: Partial<ImportParams>) =>
    showingProgress((options) =>
      ledger.request("import", { paths, restoreDeleted, ...more }, options),
    );
  const hasFiles = paths.some((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
  const preview = hasFiles ? await run({ dryRun: true }) : undefined;
  if (preview && !(await agreesToMerge(preview))) return;
  const report = await run({ allowRemoval: Boolean(preview?.removal) });
  void tellOfImport(report);
  if (report.deletedTurns) offerToRestore(ledger, paths, report.deletedTurns).catch(tellOf);
}

/** Asks only if a ledger among the files would remove turns here, or lose its file content. */
async function agreesToMerge(preview: ImportReport): Promise<boolean> {
  const { ledgers = 0, newTurns, removal, withheldTurns } = preview;
  if (!removal && !withheldTurns) return true;
  const detail = [
    `This adds ${count(newTurns, "turn")}.`,
    removal &&
      `It removes ${turnsIn(removal)} here, which the other ledger has deleted or purged. ` +
        "That cannot be undone.",
    withheldTurns &&
      `It leaves out the file content of ${count(withheldTurns, "turn")}, ` +
        "since chatledger.storeAttachments is off.",
  ];
  const agreed = await vscode.window.showWarningMessage(
    ledgers > 1 ? `Merge ${count(ledgers, "ledger")}?` : "Merge the other ledger?",
    { modal: true, detail: detail.filter(Boolean).join("\n\n") },
    removal ? "Merge and Remove" : "Merge",
  );
  return agreed !== undefined;
}

async function offerToRestore(ledger: Ledger, paths: string[], turns: number): Promise<void> {
  const message =
    `${count(turns, "turn")} stayed out because of an earlier delete, purge or prune. ` +
    "A purge or a prune also covers older turns that were never stored.";
  if (await vscode.window.showInformationMessage(message, "Bring Them In")) {
    await importPaths(ledger, paths, true);
  }
}

async function choosePaths(
  context: vscode.ExtensionContext,
  ledger: Ledger,
): Promise<string[] | undefined> {
  const source = await vscode.window.showQuickPick(
    [
      {
        label: "$(folder) This workspace",
        description: "Chats of the Local harness",
        folders: [windowChatFolder(context)],
      },
      {
        label: "$(folder-library) All workspaces",
        description: "Chats of the Local harness, of untrusted ones and empty windows too",
        folders: editorChatFolders(context),
      },
      {
        label: "$(search) Every editor and agent...",
        description: `${AGENT_NAMES.join(", ")} and other editors. Lists the folders first`,
        discover: true,
      },
      {
        label: "$(file) Files...",
        description: "Chat files, exports, or another machine's ledger or backup",
      },
      {
        label: "$(folder-opened) A folder...",
        description: "Every chat file in it and below it",
        isFolder: true,
      },
    ],
    {
      ...STAY_OPEN,
      title: "Import existing chats",
      placeHolder: "This includes chats held while Chat Ledger was off",
    },
  );
  if (!source) return undefined;
  if (source.discover) return choosePlaces(ledger);
  if (source.folders) return source.folders.filter((folder) => existsSync(folder));
  const files = await vscode.window.showOpenDialog({
    title: "Import chats from",
    openLabel: "Import",
    defaultUri: vscode.Uri.file(homedir()),
    canSelectMany: true,
    ...(source.isFolder
      ? { canSelectFiles: false, canSelectFolders: true }
      : {
          filters: {
            "Chats and ledgers": ["json", "jsonl", "zst", "db", "sqlite", "vscdb", "bak"],
            "All files": ["*"],
          },
        }),
  });
  return files?.map(localPath);
}

async function choosePlaces(ledger: Ledger): Promise<string[] | undefined> {
  const { places } = await ledger.request("discover", {});
  if (!places.length) return [];
  const chosen = await vscode.window.showQuickPick(
    places.map(({ program, path }) => ({
      label: plain(program),
      description: plain(path),
      picked: true,
      path,
    })),
    {
      ...STAY_OPEN,
      canPickMany: true,
      title: "Import from these folders",
      placeHolder: "No chat in them has been read yet",
    },
  );
  return chosen?.length ? chosen.map(({ path }) => path) : undefined;
}

export async function tellOfImport(report: ImportReport, unit = "file"): Promise<void> {
  const { problems } = report;
  const message = [
    `Imported ${count(report.newTurns, "new turn")} from ${count(report.files, unit)}.`,
    report.updatedTurns && `Updated ${count(report.updatedTurns, "turn")}.`,
    report.duplicateTurns && `Already had ${count(report.duplicateTurns, "turn")}.`,
    report.deletedTurns && `Passed over ${count(report.deletedTurns, "deleted turn")}.`,
    report.removal && `Removed ${turnsIn(report.removal)}, as the other ledger had.`,
    report.removal?.pending && PENDING,
    ...(report.unmergedLedgers ?? []).map(
      (path) => `Passed over the ledger ${folderName(path)}. To merge it, choose it under Files.`,
    ),
    report.expiredTurns &&
      `The age limit prunes ${count(report.expiredTurns, "new turn")}, unless pinned.`,
    report.withheldTurns &&
      `Left out the file content of ${count(report.withheldTurns, report.ledgers ? "turn" : "exported turn")}, ` +
        "since chatledger.storeAttachments is off.",
    report.unknownRecords &&
      `Left out ${count(report.unknownRecords, "record")} of an unknown kind.`,
  ]
    .filter(Boolean)
    .join(" ");
  if (!problems.length) {
    if (await vscode.window.showInformationMessage(message, "Show History")) {
      await vscode.commands.executeCommand("chatledger.history.focus");
    }
    return;
  }
  const named = problems.slice(0, NAMED_PROBLEMS).map(place).join(", ");
  const more =
    problems.length > NAMED_PROBLEMS ? ` and ${problems.length - NAMED_PROBLEMS} more` : "";
  if (
    await vscode.window.showWarningMessage(
      `${message} Could not read ${named}${more}.`,
      "Show Problems",
    )
  ) {
    await showProblems(problems);
  }
}
