// Shared with the webview, so it imports nothing from the editor.
import { type Removal, SOURCE_NAMES, type Summary } from "./protocol.generated";

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

export function turnsIn({ turns, conversations, estimated }: Removal): string {
  const amount = `${count(turns, "turn")} in ${count(conversations, "conversation")}`;
  return estimated ? `about ${amount}` : amount;
}

export function time(milliseconds: number): string {
  return new Date(milliseconds).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "short",
  });
}

export function day(milliseconds: number): string {
  return new Date(milliseconds).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** The last part of a path from any system. */
export function folderName(path: string): string {
  return plain(path.split(/[/\\]/).findLast(Boolean) ?? path);
}

/** Puts text on one line, and stops the editor from rendering `$(icon)` or `[link](command:…)`. */
export function plain(text: string): string {
  return text
    .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ")
    .replace(/([$\]])\(/g, "$1\u200b(")
    .trim();
}

/** Escapes all punctuation, because `MarkdownString.appendText` leaves bare URLs as links. */
export function escapeMarkdown(text: string): string {
  return plain(text).replace(/[!-/:-@[-`{-~]/g, "\\$&");
}

export function clipped(text: string, length: number): string {
  const letters = Array.from(text);
  return letters.length > length ? `${letters.slice(0, length).join("")}…` : text;
}

export function title(conversation: Pick<Summary, "title">): string {
  return plain(conversation.title) || "Untitled chat";
}

/** The name of the program that a conversation came from, or else the source's id. */
export function sourceName(source: string): string {
  return Object.entries(SOURCE_NAMES).find(([id]) => id === source)?.[1] ?? plain(source);
}

/** A fork's count leaves out the calls of the turns that it shares. */
export function storedCalls({ toolCalls, sharedTurns }: Summary): string {
  return count(toolCalls, "tool call") + (sharedTurns ? " of its own" : "");
}

export function storedTurns({ turns, supersededTurns, sharedTurns }: Summary): string {
  return [
    count(turns, "turn"),
    sharedTurns && `${sharedTurns} shared`,
    supersededTurns && `${supersededTurns} superseded`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** Joins names as a sentence does: "A, B and C". */
export function listed(names: readonly string[]): string {
  return new Intl.ListFormat("en-GB").format(names);
}
