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

const SECRETS: Scope = {
  question: "Purge the turns with secrets that an earlier release did not mask?",
  params: { secrets: true },
};

export async function purge(ledger: Ledger): Promise<void> {
  const choices = [
    { label: "$(clear-all) All conversations", ask: everything },
    { label: "$(folder) One workspace...", ask: () => askWorkspace(ledger) },
    { label: "$(calendar) Turns older than...", ask: askAge },
    {
      label: "$(key) Turns that hold a text...",
      description: "Such as a pasted secret",
      ask: () => askText(ledger),
    },
    {
      label: "$(shield) Turns with unmasked secrets",
      description: "That an earlier release stored, and this one would mask",
      ask: () => SECRETS,
    },
  ];
  const picked = await vscode.window.showQuickPick(choices, {
    ...STAY_OPEN,
    title: "Purge",
    placeHolder: "You see how much would go before anything does",
  });
  const scope = await picked?.ask();
  if (scope) await purgeIfAgreed(ledger, scope);
}

export function purgeSecrets(ledger: Ledger): Promise<void> {
  return purgeIfAgreed(ledger, SECRETS);
}

function purgeIfAgreed(ledger: Ledger, { question, params }: Scope): Promise<void> {
  return removeIfAgreed("purge", question, (dryRun) =>
    ledger.request("purge", { ...params, dryRun }),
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

async function askText(ledger: Ledger): Promise<Scope | undefined> {
  const text = await vscode.window.showInputBox({
    ...STAY_OPEN,
    title: "Purge turns that hold a text",
    prompt: "The exact text, with its capitals and spaces",
    password: true,
  });
  if (!text) return undefined;
  const question = "Purge every turn and title that holds this text?";
  const { nearMatches } = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: "Looking for the text" },
    () => ledger.request("purge", { text, dryRun: true }),
  );
  if (!nearMatches) return { question, params: { text } };
  const picked = await vscode.window.showQuickPick(
    [
      { label: "Only exact matches", near: false },
      {
        label: "Near matches too",
        description: `${nearMatches} more, in another case or with a secret masked`,
        near: true,
      },
    ],
    { ...STAY_OPEN, title: "The ledger also holds near matches of this text" },
  );
  return picked && { question, params: { text, near: picked.near } };
}
