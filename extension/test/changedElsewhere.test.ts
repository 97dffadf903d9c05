import assert from "node:assert/strict";
import { test } from "node:test";
import type { Summary } from "../src/protocol.generated";
import type { LedgerStatus } from "../src/sidecar/ledger";
import { changedElsewhere } from "../src/views/changedElsewhere";
import { summary } from "./summary";

const OPEN = summary({ id: "open" });

function status(
  chat: Partial<Summary>,
  turns: number,
  lastStoredAt = turns,
  lastLoggedAt = 0,
): LedgerStatus {
  const totals = { conversations: 2, turns, sizeBytes: 0, lastStoredAt, lastLoggedAt };
  return { state: "on", persisted: true, turns: 0, conversation: summary(chat), totals };
}

const BEFORE = status({}, 5);
const CASES: [string, LedgerStatus, boolean][] = [
  ["a new turn of another chat", status({ turns: 2 }, 6), true],
  ["a new tool call of another chat", status({ toolCalls: 1 }, 5, 6), true],
  ["a new problem", { ...BEFORE, problems: [{ file: "f", message: "m" }] }, true],
  ["more new turns than the other chat got", status({ turns: 2 }, 7), false],
  ["a deleted turn", status({}, 4, 5), false],
  ["a write that the status does not explain", status({}, 5, 6), false],
  ["a logged payload", status({}, 5, 5, 6), false],
  ["an equal status, as after indexing", status({}, 5), true],
  ["a fork, which shares turns", status({ turns: 2, sharedTurns: 1 }, 6), false],
  ["a status without totals", { state: "disabled", persisted: false, turns: 0 }, false],
];

for (const [name, after, elsewhere] of CASES) {
  void test(`${name} ${elsewhere ? "leaves" : "reloads"} the open page`, () => {
    assert.equal(changedElsewhere(BEFORE, after, OPEN), elsewhere);
  });
}

void test("a new turn of the open chat reloads it", () => {
  assert.equal(changedElsewhere(BEFORE, status({ turns: 2 }, 6), summary()), false);
});
