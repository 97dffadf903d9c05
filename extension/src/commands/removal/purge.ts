import * as vscode from "vscode";
import type { PurgeParams } from "../../protocol.generated";
import type { Ledger } from "../../sidecar/ledger";
import { count, plain, time } from "../../wording";
import { allConversations, STAY_OPEN } from "../pick";
import { removeIfAgreed } from "./remove";

const DAY_MS = 24 * 60 * 60 * 1000;

interface Scope {
  question: string;
  params: PurgeParams;
}

export async function purge(ledger: Ledger): Promise<void> {
  const choices = [
    { label: "$(clear-all) All conversations", ask: everything },
    { label: "$(folder) One workspace...", ask: () => askWorkspace(ledger) },
    { label: "$(calendar) Turns older than...", ask: askAge },
    {
      label: "$(key) Turns that hold a text...",
      description: "Such as a pasted secret",
      ask: askText,
    },
  ];
  const picked = await vscode.window.showQuickPick(choices, {
    ...STAY_OPEN,
    title: "Purge",
    placeHolder: "You see how much would go before anything does",
  });
  const scope = await picked?.ask();
  if (!scope) return;
  await removeIfAgreed("purge", scope.question, (dryRun) =>
    ledger.request("purge", { ...scope.params, dryRun }),
  );
}

function everything(): Scope {
  return { question: "Purge the stored chats of all workspaces?", params: { all: true } };
}

async function askWorkspace(ledger: Ledger): Promise<Scope | undefined> {
  const here = ledger.facts.current.workspace;
  const sizes = new Map<string, number>(here ? [[here, 0]] : []);
  for (const { workspace } of await allConversations(ledger)) {
    if (workspace) sizes.set(workspace, (sizes.get(workspace) ?? 0) + 1);
  }
  if (!sizes.size) {
    void vscode.window.showInformationMessage("No stored conversation belongs to a workspace.");
    return undefined;
  }
  const picked = await vscode.window.showQuickPick(
    Array.from(sizes, ([workspace, size]) => ({
      workspace,
      label: plain(workspace),
      description: count(size, "conversation") + (workspace === here ? " · this workspace" : ""),
    })),
    { ...STAY_OPEN, title: "Purge the chats of" },
  );
  return (
    picked && {
      question: `Purge the stored chats of ${picked.label}?`,
      params: { workspace: picked.workspace },
    }
  );
}

async function askAge(): Promise<Scope | undefined> {
  const days = await vscode.window.showInputBox({
    ...STAY_OPEN,
    title: "Purge turns older than",
    prompt: "A number of days",
    validateInput: (text) =>
      /^[1-9]\d*$/.test(text.trim()) ? undefined : "Enter a whole number of days, 1 or more.",
  });
  if (!days) return undefined;
  const before = Math.max(Date.now() - Number(days) * DAY_MS, 0);
  return { question: `Purge the turns from before ${time(before)}?`, params: { before } };
}

async function askText(): Promise<Scope | undefined> {
  const text = await vscode.window.showInputBox({
    ...STAY_OPEN,
    title: "Purge turns that hold a text",
    prompt: "The exact text, with its capitals and spaces",
    password: true,
  });
  if (!text) return undefined;
  return { question: "Purge every turn and title that holds this text?", params: { text } };
}
