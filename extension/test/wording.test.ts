import assert from "node:assert/strict";
import { test } from "node:test";
import * as wording from "../src/wording";
import { summary } from "./summary";

void test("a count has a plural and separators", () => {
  const counts = [0, 1, 1234].map((amount) => wording.count(amount, "turn"));
  assert.deepEqual(counts, ["0 turns", "1 turn", "1,234 turns"]);
});

void test("an estimate says that it is one", () => {
  const removal = { turns: 2, conversations: 1, estimated: true };
  assert.equal(wording.turnsIn(removal), "about 2 turns in 1 conversation");
});

void test("stored text becomes one line with no icon, link or change of direction", () => {
  assert.equal(wording.plain(" a\n\u202eb\x1b "), "a b");
  assert.doesNotMatch(wording.plain("$(bug) [run](command:x)"), /[$\]]\(/);
  assert.equal(wording.escapeMarkdown("*a* https://b"), String.raw`\*a\* https\:\/\/b`);
});

void test("clipping does not split a character", () => {
  assert.equal(wording.clipped("😀😀😀", 2), "😀😀…");
  assert.equal(wording.clipped("😀😀", 2), "😀😀");
});

void test("a folder's name is found in a path from any system", () => {
  assert.deepEqual(["/a/b/", "C:\\a\\b", "/"].map(wording.folderName), ["b", "b", "/"]);
});

void test("a blank title gets a placeholder", () => {
  assert.equal(wording.title({ title: " \n" }), "Untitled chat");
});

void test("a fork's counts say what is shared", () => {
  const fork = summary({ turns: 3, sharedTurns: 2, supersededTurns: 1, toolCalls: 1 });
  assert.equal(wording.storedTurns(fork), "3 turns, 2 shared, 1 superseded");
  assert.equal(wording.storedCalls(fork), "1 tool call of its own");
});

void test("a registered source has its name, and any other its id", () => {
  const names = ["claude-code", "mine", "constructor"].map(wording.sourceName);
  assert.deepEqual(names, ["Claude Code", "mine", "constructor"]);
});
