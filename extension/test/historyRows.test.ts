import assert from "node:assert/strict";
import { test } from "node:test";
import { dateRows, loadMoreRow, workspaceRow } from "../src/views/historyRows";
import { summary } from "./summary";

const WORKSPACE = { path: "/home/shop", conversations: 2, updatedAt: 0, gone: false };

void test("conversations are grouped by calendar day", ({ mock }) => {
  const at = (day: number, hour: number) => new Date(2025, 5, day, hour).getTime();
  mock.timers.enable({ apis: ["Date"], now: at(20, 1) });
  const times = [at(20, 0), at(19, 23), at(19, 0), at(13, 0), at(12, 23)];
  const rows = dateRows(
    WORKSPACE,
    times.map((updatedAt) => summary({ updatedAt })),
  );
  assert.deepEqual(
    rows.slice(0, 3).map(({ item }) => item.label),
    ["Today", "Yesterday", "Past week"],
  );
  assert.deepEqual(
    rows.map(({ children }) => children?.length),
    [1, 2, 1, 1],
  );
});

void test("a conversation's row names its agent, and opens its replay", () => {
  const chats = [summary({ source: "codex", pinned: true }), summary({ id: "b" })];
  const [agent, editor] = dateRows(WORKSPACE, chats)[0]?.children ?? [];
  assert.equal(agent?.item.description, "Codex · 1 turn · pinned");
  assert.equal(agent.item.contextValue, "conversation.pinned");
  assert.equal(editor?.item.description, "1 turn");
  assert.deepEqual(editor.item.command?.arguments, ["b"]);
});

void test("a workspace's row says when its folder is gone, and is no conversation", () => {
  const { item, id } = workspaceRow({ ...WORKSPACE, gone: true }, true, false);
  assert.deepEqual(
    [item.label, item.description, id],
    ["shop", "folder is gone · this window · 2 conversations", undefined],
  );
  assert.equal(item.contextValue, "workspace.gone");
  assert.equal(workspaceRow(WORKSPACE, true, false).item.contextValue, undefined);
});

void test("the last row says how many conversations are left", () => {
  assert.equal(loadMoreRow(WORKSPACE, 5).item.description, "5 older conversations");
});
