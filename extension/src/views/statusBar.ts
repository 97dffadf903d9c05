import * as vscode from "vscode";
import { place, unreadable } from "../commands/problems";
import type { MirrorStatus } from "../protocol.generated";
import type { Ledger, LedgerStatus } from "../sidecar/ledger";
import { count, escapeMarkdown, plain, storedTurns, time, title } from "../wording";

const NAMED_PROBLEMS = 3;

const LOOKS = {
  on: { icon: "database", word: "on", headline: "Chats are being stored." },
  starting: { icon: "loading~spin", word: "starting", headline: "Chat Ledger is starting." },
  disabled: {
    icon: "circle-slash",
    word: "off",
    headline: "Chat Ledger is off. New chats are not stored.",
  },
  untrusted: {
    icon: "shield",
    word: "untrusted",
    headline: "This workspace is not trusted, so its chats are not stored.",
  },
  excluded: {
    icon: "eye-closed",
    word: "excluded",
    headline: "This folder is excluded in the settings, so its chats are not stored.",
  },
  unavailable: {
    icon: "warning",
    word: "unavailable",
    headline: "The ledger is unavailable, so chats are not being stored.",
  },
};

export function headline({ state, fault }: LedgerStatus): string {
  return state === "on" && fault ? "Storing chats is delayed." : LOOKS[state].headline;
}

export function createStatusBar(ledger: Ledger): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 100);
  item.name = "Chat Ledger";
  item.command = "chatledger.menu";

  function render(status: LedgerStatus): void {
    const { icon, word } = LOOKS[status.state];
    const progress = status.fault ? "delayed" : count(status.turns, "turn");
    const label = status.state === "on" ? progress : word;
    item.text = `$(${status.fault || status.problems?.length ? "warning" : icon}) Ledger: ${label}`;
    const mirror = status.health?.mirror;
    if (mirror) item.text += ` ${destination(mirror)}`;
    item.tooltip = tooltip(status);
    item.backgroundColor = status.fault
      ? new vscode.ThemeColor("statusBarItem.warningBackground")
      : undefined;
    item.accessibilityInformation = {
      role: "button",
      label: `Chat Ledger: ${label}. ${headline(status)} ${mirror?.notice ?? ""}`.trim(),
    };
  }

  render(ledger.status);
  item.show();
  return vscode.Disposable.from(item, ledger.onDidChangeStatus(render));
}

function destination({ target, fault, waitingTurns, waitingDeletions }: MirrorStatus): string {
  const waiting = waitingTurns + waitingDeletions;
  const backlog = waiting ? `, ${waiting.toLocaleString("en")} pending` : "";
  return `$(${fault ? "warning" : "cloud-upload"}) sends to ${plain(target.host)}${backlog}`;
}

function tooltip(status: LedgerStatus): vscode.MarkdownString {
  const { conversation, totals, fault, path, health } = status;
  const problems = unreadable(status);
  const limit = health ? ` of ${health.limits.maxSizeMB.toLocaleString("en")}` : "";
  const size = `${((totals?.sizeBytes ?? 0) / 2 ** 20).toFixed(1)}${limit} MB`;
  const details = [
    fault?.message,
    health?.mirror?.notice,
    health?.mirror?.fault,
    ...(health?.notices ?? []).map(({ message }) => message),
    problems.length && `${count(problems.length, "problem")} in chat files. Click for details.`,
    ...problems.slice(0, NAMED_PROBLEMS).map((each) => `${place(each)}: ${each.message}`),
    conversation && `Chat: “${title(conversation)}” (${storedTurns(conversation)})`,
    totals?.lastStoredAt && `Last capture: ${time(totals.lastStoredAt)}`,
    totals &&
      `In all: ${count(totals.conversations, "conversation")}, ${count(totals.turns, "turn")}, ${size}`,
    totals && path,
  ].filter((line) => typeof line === "string");
  return new vscode.MarkdownString(
    [`**${headline(status)}**`, ...details.map(escapeMarkdown)].join("\n\n"),
  );
}
