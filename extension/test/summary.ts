import type { Summary } from "../src/protocol.generated";

export function summary(fields: Partial<Summary> = {}): Summary {
  return {
    id: "a",
    source: "vscode",
    sessionId: null,
    title: "A chat",
    turns: 1,
    supersededTurns: 0,
    toolCalls: 0,
    workspace: null,
    startedAt: 0,
    updatedAt: 0,
    pinned: false,
    ...fields,
  };
}
