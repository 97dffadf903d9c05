// The facts of a conversation and of a turn. Each is one entry, left out when it has no value.
import type { Summary, Turn } from "../../src/protocol.generated";
import { time } from "../../src/wording";
import { code } from "../elements/code";
import { badge, button, type Child, el, fields, fold } from "../elements/dom";
import { send } from "../host";

const PARITY_TONES = { match: "good", mismatch: "bad", unknown: "" } as const;
const WITNESSES: Record<Turn["witnesses"][number], string> = {
  extension: "A program",
  "chat-file": "VS Code's chat file",
  "agent-log": "The agent's log",
  snapshot: "A live snapshot",
  "chat-replay": "A chat replay file",
  "debug-log": "Copilot's debug log",
  transcript: "Copilot's transcript",
  "session-store": "Copilot's session store",
};

export function conversationFacts(summary: Summary): HTMLElement {
  return fields({
    Workspace: summary.workspace,
    Started: time(summary.startedAt),
    Updated: time(summary.updatedAt),
    Source: summary.source,
    "Source file": summary.sourceGone && "It no longer exists. The ledger keeps the chat.",
    "Session id": literal(summary.sessionId),
    "Conversation id": literal(summary.id),
  });
}

export function turnFacts(turn: Turn): HTMLElement {
  const options = turn.requestOptions ?? {};
  const { replayParentSessionId: session, replayParentTurnId: parent } = turn;
  const tokens = [
    turn.promptTokens && `${turn.promptTokens} in`,
    turn.completionTokens && `${turn.completionTokens} out`,
  ];
  return fold(
    "metadata",
    ["Metadata", badge(`Parity ${turn.parity}`, PARITY_TONES[turn.parity])],
    fields({
      State: turn.state ?? "done",
      Model: turn.model ?? "unknown",
      Tokens: tokens.filter(Boolean).join(", "),
      Completed: turn.completedAt ? time(turn.completedAt) : null,
      "Request options": Object.keys(options).length
        ? code(JSON.stringify(options, null, 2), "json")
        : "unknown",
      "Replay parent session": session ? parentLink(session, session) : "none",
      "Replay parent turn":
        session && parent ? parentLink(parent, session, parent) : (parent ?? "none"),
      "Payload hash": literal(turn.replayPayloadHash) ?? "unknown",
      "Payload version": turn.replayPayloadVersion?.toString(),
      "Last logged hash": literal(turn.lastLoggedHash) ?? "unknown",
      "Last logged at": turn.lastLoggedAt ? time(turn.lastLoggedAt) : null,
      Parity: turn.parity,
      "Seen by": turn.witnesses.map((witness) => WITNESSES[witness]).join(", "),
      Partial: turn.partial && "Text may be cut, and tool results and edits are unknown.",
      Branch: turn.git?.branch,
      Commit: literal(turn.git?.commit),
      Repository: turn.git?.repository,
      "Workspace trust": turn.trust,
      "Turn id": literal(turn.id),
    }),
  );
}

export function parentLink(label: string, id: string, turnId?: string | null): HTMLElement {
  return button(label, () => send({ kind: "parent", id, turnId }), "link");
}

function literal(value: string | null | undefined): Child {
  return value && el("code", "", value);
}
