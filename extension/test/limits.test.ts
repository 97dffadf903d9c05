import assert from "node:assert/strict";
import { beforeEach, test, type TestContext } from "node:test";
import type { Memento } from "vscode";
import { LimitSettings } from "../src/limits";
import type { LimitChange } from "../src/protocol.generated";
import { LedgerError } from "../src/sidecar/error";
import type { Ledger } from "../src/sidecar/ledger";
import { user } from "./vscode";

const WOULD_REMOVE = {
  applied: false,
  limits: { maxTurns: 100 },
  removes: { turns: 3, conversations: 1 },
};

beforeEach(() => {
  Object.assign(user, {
    settings: new Map([["maxTurnsPerConversation", 5]]),
    answer: undefined,
    shown: [],
  });
});

/** Lets the status change twice, and returns what was sent to a sidecar that answers with `reply`. */
async function sentTo({ mock }: TestContext, reply: () => unknown): Promise<LimitChange[]> {
  mock.timers.enable({ apis: ["setTimeout"] });
  const sent: LimitChange[] = [];
  const remembered = new Map<string, unknown>();
  const listeners: (() => void)[] = [];
  const state = { get: remembered.get.bind(remembered), update: remembered.set.bind(remembered) };
  const ledger = {
    status: { state: "on" },
    onDidChangeStatus: (listener: () => void) => listeners.push(listener),
    request: (_: string, change: LimitChange) => {
      sent.push(change);
      return reply();
    },
  };
  new LimitSettings(state as unknown as Memento, ledger as unknown as Ledger);
  for (const listener of [...listeners, ...listeners]) {
    listener();
    mock.timers.tick(2_000);
    await new Promise(setImmediate);
  }
  return sent;
}

function failing(code: LedgerError["code"]) {
  return () => Promise.reject(new LedgerError({ code, message: "It failed." }));
}

void test("a changed setting is sent once", async (t) => {
  assert.deepEqual(await sentTo(t, () => ({ applied: true })), [{ maxTurns: 5 }]);
  assert.deepEqual(user.shown, []);
});

void test("a limit that removes turns is approved only by the user", async (t) => {
  assert.deepEqual(await sentTo(t, () => WOULD_REMOVE), [{ maxTurns: 5 }]);
  assert.match(user.shown[1] ?? "", /Nothing was removed.*stays at 100 turns/);
});

void test("the user's approval is passed on", async (t) => {
  user.answer = "Lower Limit";
  assert.deepEqual((await sentTo(t, () => WOULD_REMOVE))[1], { maxTurns: 5, approved: true });
});

void test("an invalid value is explained, and not sent again", async (t) => {
  assert.equal((await sentTo(t, failing("invalid-input"))).length, 1);
  assert.match(user.shown.join(), /must be a whole number/);
});

void test("a change that failed is sent again, with one warning", async (t) => {
  assert.equal((await sentTo(t, failing("busy"))).length, 2);
  assert.equal(user.shown.length, 1);
});
