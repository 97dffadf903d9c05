import * as vscode from "vscode";
import type { ChatOnScreen, Counted } from "../chatOnScreen";
import { place, unreadable } from "../commands/upkeep/problems";
import { whatAgentsRead } from "../historyTools";
import type { MirrorStatus } from "../protocol.generated";
import type { Location } from "../remote/location";
import type { Ledger, LedgerStatus } from "../sidecar/ledger";
import { clipped, count, escapeMarkdown, plain, storedTurns, time, title } from "../wording";

const NAMED_PROBLEMS = 3;
const NAME_LENGTH = 24;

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

export function createStatusBar(ledger: Ledger, onScreen: ChatOnScreen): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 100);
  item.name = "Chat Ledger";
  item.command = "chatledger.menu";

  function render(): void {
    const { status } = ledger;
    const { counted } = onScreen;
    const { location } = ledger.facts;
    const { icon, word } = LOOKS[status.state];
    const progress = status.fault ? "delayed" : tally(counted);
    const label = status.state === "on" ? progress : word;
    const blind = status.state === "on" && location.unseen === "remote";
    const warns = blind || Boolean(status.fault ?? status.problems?.length);
    item.text = `$(${warns ? "warning" : icon}) Ledger: ${label}`;
    const mirror = status.health?.mirror;
    if (mirror) item.text += ` ${destination(mirror)}`;
    const shared = whatAgentsRead(ledger.facts);
    if (shared) item.text += " $(hubot)";
    const sharing = shared && `${shared}. What they read goes to their model's provider.`;
    item.tooltip = tooltip(status, counted, location, sharing);
    item.backgroundColor = status.fault
      ? new vscode.ThemeColor("statusBarItem.warningBackground")
      : undefined;
    item.accessibilityInformation = {
      role: "button",
      label: [`Chat Ledger: ${label}.`, headline(status), mirror?.notice, sharing]
        .filter(Boolean)
        .join(" "),
    };
  }

  render();
  item.show();
  return vscode.Disposable.from(item, onScreen.onDidChange(render));
}

function tally({ conversation, onScreen }: Counted): string {
  const turns = count(conversation?.turns ?? 0, "turn");
  if (onScreen || !conversation) return turns;
  return `${turns} in “${clipped(title(conversation), NAME_LENGTH)}”`;
}

function aboutChat({ conversation, onScreen }: Counted): string | false {
  if (!conversation) return onScreen && "Nothing of the chat on screen is stored.";
  const chat = `“${title(conversation)}” (${storedTurns(conversation)})`;
  return onScreen ? `Chat on screen: ${chat}` : `Counted: ${chat}. Click for the chat on screen.`;
}

function destination({ target, fault, waitingTurns, waitingDeletions }: MirrorStatus): string {
  const waiting = waitingTurns + waitingDeletions;
  const backlog = waiting ? `, ${waiting.toLocaleString("en")} pending` : "";
  return `$(${fault ? "warning" : "cloud-upload"}) sends to ${plain(target.host)}${backlog}`;
}

function tooltip(
  status: LedgerStatus,
  counted: Counted,
  location: Location,
  sharing: string | undefined,
): vscode.MarkdownString {
  const { totals, fault, path, health } = status;
  const problems = unreadable(status);
  const limit = health ? ` of ${health.limits.maxSizeMB.toLocaleString("en")}` : "";
  const size = `${((totals?.sizeBytes ?? 0) / 2 ** 20).toFixed(1)}${limit} MB`;
  const details = [
    fault?.message,
    health?.mirror?.notice,
    health?.mirror?.fault,
    sharing,
    ...(health?.notices ?? []).map(({ message }) => message),
    problems.length && `${count(problems.length, "problem")} in chat files. Click for details.`,
    ...problems.slice(0, NAMED_PROBLEMS).map((each) => `${place(each)}: ${each.message}`),
    status.state === "on" && aboutChat(counted),
    totals?.lastStoredAt && `Last capture: ${time(totals.lastStoredAt)}`,
    totals &&
      `In all: ${count(totals.conversations, "conversation")}, ${count(totals.turns, "turn")}, ${size}`,
    totals && path && `On ${location.machine}: ${path}`,
    ...(totals ? location.caveats : []),
  ].filter((line) => typeof line === "string");
  return new vscode.MarkdownString(
    [`**${headline(status)}**`, ...details.map(escapeMarkdown)].join("\n\n"),
  );
}
