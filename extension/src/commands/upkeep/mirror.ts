import { homedir } from "node:os";
import * as vscode from "vscode";
import { type MirrorPassword, urlOf } from "../../mirrorPassword";
import type { Choices, Target } from "../../protocol.generated";
import { LedgerError, messageOf } from "../../sidecar/error";
import type { Ledger } from "../../sidecar/ledger";
import { showingProgress } from "../../sidecar/progress";
import { count, plain } from "../../wording";
import { tellOfImport } from "../history/import";
import { localPath, STAY_OPEN } from "../pick";
import { working } from "./recovery";

const EARLIER = "Send Earlier Chats Too";
const OWN_YES: (vscode.QuickPickItem & { choice: keyof Choices })[] = [
  {
    choice: "unknownTrust",
    label: "Imports, and what programs store",
    description: "It is not known whether their workspace was trusted",
  },
  { choice: "attachments", label: "File content", description: "Where it has been stored" },
];

export async function connectMirror(ledger: Ledger, passwords: MirrorPassword): Promise<void> {
  const asked = await askForServer(ledger, "Connect a mirror");
  if (!asked) return;
  const { url, target, warning } = asked;
  const answer = await vscode.window.showWarningMessage(
    `Send your chats to ${target.host}?`,
    { modal: true, detail: warning },
    "Send New Chats Only",
    EARLIER,
  );
  if (!answer) return;
  const extras = await vscode.window.showQuickPick(OWN_YES, {
    ...STAY_OPEN,
    canPickMany: true,
    title: `Send these to ${plain(target.host)} too?`,
    placeHolder: "What you leave unticked stays on this machine",
  });
  const password = extras && (await askForPassword(target, passwords));
  if (!extras || password === undefined) return;
  const choices: Choices = { earlier: answer === EARLIER };
  for (const { choice } of extras) choices[choice] = true;
  const connected = await withServer((caFile) =>
    working(
      `Connecting to ${plain(target.host)}`,
      ledger.request("remoteConnect", { url, caFile, password, choices, approved: true }),
    ),
  );
  if (connected) await passwords.set(target, password);
}

export async function restoreFromMirror(ledger: Ledger, passwords: MirrorPassword): Promise<void> {
  const asked = await askForServer(ledger, "Restore from a mirror. This sends no chat.");
  const password = asked && (await askForPassword(asked.target, passwords));
  if (!asked || password === undefined) return;
  const report = await withServer((caFile) =>
    showingProgress((options) =>
      ledger.request("remoteRestore", { url: asked.url, caFile, password }, options),
    ),
  );
  if (report) void tellOfImport(report, "conversation");
}

export async function pushToMirror(ledger: Ledger): Promise<void> {
  const { turns = 0 } = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title: "Pushing to the mirror" },
    () => ledger.request("remotePush", {}),
  );
  void vscode.window.showInformationMessage(`Pushed ${count(turns, "turn")}. Nothing is waiting.`);
}

export async function disconnectMirror(ledger: Ledger, passwords: MirrorPassword): Promise<void> {
  const unheard = ledger.status.health?.mirror?.waitingDeletions;
  const { target } = await ledger.request("remoteDisconnect", {});
  if (!target) {
    void vscode.window.showInformationMessage("No mirror is connected.");
    return;
  }
  const detail = [
    unheard && "The server still has turns that you have deleted.",
    `Erasing removes all that ${target.user} has there, also from your other machines.`,
    "The server's WAL and backups may keep it.",
  ];
  const keep = { title: "Keep the Copy", isCloseAffordance: true };
  const answer = await vscode.window.showWarningMessage<vscode.MessageItem>(
    `The mirror is off. Erase the copy on ${target.host}?`,
    { modal: true, detail: detail.filter(Boolean).join(" ") },
    keep,
    { title: "Erase" },
  );
  if (answer?.title !== "Erase") return;
  await passwords.handOver(target);
  const { turns = 0 } = await ledger.request("remoteErase", {});
  await passwords.set(target, undefined);
  void vscode.window.showInformationMessage(`Erased ${count(turns, "turn")} from the mirror.`);
}

async function askForServer(ledger: Ledger, title: string) {
  const current = ledger.status.health?.mirror?.target;
  const describe = (url: string) => ledger.request("remoteConnect", { url });
  const url = await vscode.window.showInputBox({
    ...STAY_OPEN,
    title,
    value: current && urlOf(current),
    placeHolder: "postgresql://user@host:5432/database",
    prompt: "The PostgreSQL server, without the password.",
    validateInput: (text) => (text ? describe(text).then(() => undefined, messageOf) : undefined),
  });
  return url ? { url, ...(await describe(url)) } : undefined;
}

async function askForPassword(target: Target, passwords: MirrorPassword) {
  return vscode.window.showInputBox({
    ...STAY_OPEN,
    title: `Password of ${plain(target.user)} at ${plain(target.host)}`,
    prompt: "Leave it empty to use libpq's own password file.",
    value: await passwords.get(target),
    password: true,
  });
}

/** Offers to try again with the user's own certificate authority. */
async function withServer<T>(
  work: (caFile: string | undefined) => Thenable<T>,
  caFile?: string,
): Promise<T | undefined> {
  try {
    return await work(caFile);
  } catch (error) {
    if (!(error instanceof LedgerError && error.code === "certificate")) throw error;
    if (!(await vscode.window.showErrorMessage(plain(error.message), "Choose a CA File...")))
      return;
    const [file] =
      (await vscode.window.showOpenDialog({ defaultUri: vscode.Uri.file(homedir()) })) ?? [];
    return file && withServer(work, localPath(file));
  }
}
