// Says what the ledger does not hold: once for the page, and inside the fold that lacks it.
import type { Turn, Withheld } from "../../src/protocol.generated";
import { count } from "../../src/wording";
import { type Child, el } from "../elements/dom";

type Reason = Withheld["reason"];

const WHY_WITHHELD: Record<Reason, string> = {
  "file-content": "file content is not stored",
  "tool-output": "tool output is not stored",
  deleted: "it was deleted",
  "not-stored": "it was never stored",
  history: "it quotes other chats",
  damaged: "the stored copy is damaged",
};

export function withheld(what: Withheld | null | undefined): Child {
  if (!what) return null;
  const size = what.size ? ` (${count(what.size, "character")})` : "";
  return el("span", "withheld", `Withheld: ${WHY_WITHHELD[what.reason]}${size}`);
}

/** Why anything is missing from these turns. */
export function withheldReasons(turns: Turn[]): Reason[] {
  const parts = turns.flatMap(
    ({ sections = [], attachments = [], responses = [], toolCalls = [] }) => [
      ...sections,
      ...attachments,
      ...responses,
      ...toolCalls.flatMap((call) => [call, call.result]),
    ],
  );
  return [...new Set(parts.flatMap((part) => part?.withheld?.reason ?? []))].sort();
}

export function withheldNote(reasons: Reason[]): HTMLElement {
  const wasOff = (what: string, setting: string) => [
    `${what} are not stored, since `,
    el("code", "", `chatledger.${setting}`),
    " was off.",
  ];
  const sentences: Record<Reason, Child[]> = {
    "file-content": wasOff("File content and the output of commands", "storeAttachments"),
    "tool-output": wasOff("Tools' arguments and results", "storeToolOutput"),
    deleted: ["Text that repeats a deleted turn is withheld."],
    "not-stored": ["Some text was never stored."],
    history: ["What an agent read of other chats is not stored again."],
    damaged: ["Some text was lost when the ledger was damaged."],
  };
  const note = el("p", "muted note", ...reasons.flatMap((reason) => [...sentences[reason], " "]));
  note.role = "note";
  note.hidden = !reasons.length;
  return note;
}
