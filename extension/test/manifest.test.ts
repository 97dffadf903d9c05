import assert from "node:assert/strict";
import { test } from "node:test";
import manifest from "../package.json";

void test("the extension prefers the side of a remote window that has the agents' logs", () => {
  assert.deepEqual(manifest.extensionKind, ["workspace", "ui"]);
});
