import type { Turn } from "../src/protocol.generated";
import { count, time } from "../src/wording";
import { attachment, prose, section, steps } from "./content";
import { badge, button, type Child, code, el, fields, fold } from "./dom";

/** The turn that this one replaces and the one that replaces it, where they are on the page. */
export interface Siblings {
  earlier?: Pick<Turn, "id">;
  later?: Pick<Turn, "id" | "change">;
}

const STATES = {
  running: ["Unfinished", ""],
  cancelled: ["Cancelled", "warning"],
  failed: ["Failed", "bad"],
} as const;
const PARITY_TONES = { match: "good", mismatch: "bad", unknown: "" } as const;
const WITNESSES = {
  extension: "A program",
  "chat-file": "VS Code's chat file",
  "agent-log": "The agent's log",
  snapshot: "A live snapshot",
  "chat-replay": "A chat replay file",
  "debug-log": "Copilot's debug log",
  transcript: "Copilot's transcript",
  "session-store": "Copilot's session store",
};

export function renderTurn(turn: Turn, siblings: Siblings, onDelete: () => void): HTMLElement {
  const { sections = [], attachments = [], editedPrompt } = turn;
  const article = el(
    "article",
    turn.superseded ? "superseded" : "current",
    turn.followsGap && el("p", "gap", "The turn before this one was deleted or never stored."),
    heading(turn, siblings, onDelete),
    el(
      "div",
      "prompt",
      typeof editedPrompt === "string"
        ? fields({ Typed: prose(turn.prompt), Sent: prose(editedPrompt) })
        : prose(turn.prompt),
      ...attachments.map(attachment),
    ),
    ...steps(turn),
    turn.error && el("pre", "error", turn.error),
    el(
      "footer",
      "",
      metadata(turn),
      sections.length > 0 &&
        fold("sections", [count(sections.length, "prompt section")], ...sections.map(section)),
    ),
  );
  article.id = turn.id;
  article.tabIndex = -1;
  article.ariaLabel = `Turn ${turn.number}${turn.superseded ? ", superseded" : ""}`;
  return article;
}

function heading(turn: Turn, { earlier, later }: Siblings, onDelete: () => void): HTMLElement {
  const state = turn.state && turn.state !== "done" && STATES[turn.state];
  return el(
    "header",
    "",
    el("h2", "", `Turn ${turn.number}`),
    turn.replaces &&
      badge(
        turn.change ? { edit: "Edited", retry: "Retried" }[turn.change] : "Sent again",
        "accent",
      ),
    turn.superseded && badge("Superseded", "warning"),
    state && badge(state[0], state[1]),
    earlier && jump("↑ Earlier version", earlier.id),
    later && jump(`↓ Replaced by ${later.change === "retry" ? "a retry" : "an edit"}`, later.id),
    turn.cut && !later && el("span", "muted", "Taken out of the chat"),
    el("span", "muted when", turn.askedAt ? time(turn.askedAt) : null),
    button("Delete turn", onDelete, "link delete"),
  );
}

function jump(label: string, id: string): HTMLElement {
  return button(label, () => document.getElementById(id)?.focus(), "link");
}

function metadata(turn: Turn): HTMLElement {
  const options = turn.requestOptions ?? {};
  const literal = (value: string | null | undefined): Child => value && el("code", "", value);
  const tokens = [
    turn.promptTokens && `${turn.promptTokens} in`,
    turn.completionTokens && `${turn.completionTokens} out`,
  ];
  return fold(
    "metadata",
    [
      "Metadata",
      turn.model && el("span", "", turn.model),
      badge(`Parity ${turn.parity}`, PARITY_TONES[turn.parity]),
    ],
    fields({
      State: turn.state ?? "done",
      Model: turn.model ?? "unknown",
      Tokens: tokens.filter(Boolean).join(", "),
      Completed: turn.completedAt ? time(turn.completedAt) : null,
      "Request options": Object.keys(options).length
        ? code(JSON.stringify(options, null, 2))
        : "unknown",
      "Replay parent session": literal(turn.replayParentSessionId) ?? "none",
      "Replay parent turn": literal(turn.replayParentTurnId) ?? "none",
      "Payload hash": literal(turn.replayPayloadHash) ?? "unknown",
      "Payload version": turn.replayPayloadVersion?.toString(),
      "Last logged hash": literal(turn.lastLoggedHash) ?? "unknown",
      "Last logged at": turn.lastLoggedAt ? time(turn.lastLoggedAt) : null,
      Parity: turn.parity,
      "Seen by": turn.witnesses.map((witness) => WITNESSES[witness]).join(", "),
      "Workspace trust": turn.trust,
      "Turn id": literal(turn.id),
    }),
  );
}
