// Windows' and macOS's ways to fail. tests/install/test_cannot_start.py causes those of Linux.
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { after, test } from "node:test";
import type { Ending } from "../src/sidecar/launch";
import { whyNotStarted } from "../src/sidecar/whyNotStarted";

const folder = mkdtempSync(path.join(tmpdir(), "chatledger-"));
mkdirSync(path.join(folder, "dist"));
after(() => rmSync(folder, { recursive: true }));

function told(machine: string, ending: Partial<Ending>, target = machine, files: string[] = []) {
  writeFileSync(path.join(folder, "dist", "sidecar.json"), JSON.stringify({ target, files }));
  const [platform = "", arch = ""] = machine.split("-");
  return whyNotStarted(folder, { how: "", ...ending }, { platform, arch });
}

const CASES: [string, Partial<Ending>, string][] = [
  ["win32-x64", { status: 3221225781 }, "could not load a DLL"],
  ["win32-x64", { stderr: "ImportError: DLL load failed while importing apsw" }, "a DLL"],
  ["win32-x64", { stderr: "[PYI-8:ERROR] Failed to load Python DLL 'C:\\x'" }, "a DLL"],
  ["win32-x64", { refusal: "UNKNOWN" }, "virus scanner or your organization's policy"],
  ["win32-arm64", { refusal: "UNKNOWN" }, "needs Windows 11"],
  ["win32-x64", { signal: "SIGKILL", timedOut: true }, "did not answer"],
  ["darwin-arm64", { signal: "SIGKILL" }, "xattr -dr com.apple.quarantine"],
  ["darwin-arm64", { signal: "SIGKILL", timedOut: true }, "did not answer"],
  ["darwin-x64", { stderr: "library load disallowed by system policy" }, "quarantined"],
  ["darwin-x64", { stderr: "dyld: Library not loaded: /usr/lib/libx.dylib" }, "libx.dylib"],
  ["linux-x64", { stderr: "Error relocating /x/libc: __fx: symbol not found" }, "musl"],
];

for (const [machine, ending, words] of CASES) {
  void test(`on ${machine} it explains ${JSON.stringify(ending)}`, () => {
    assert.ok(told(machine, ending)?.includes(words));
  });
}

void test("a wrong build and a missing file come before what the system said", () => {
  const ending = { status: 3221225781 };
  assert.match(told("win32-x64", ending, "linux-x64") ?? "", /Install the one for win32-x64/);
  const missing = told("win32-x64", ending, "win32-x64", ["bin/python311.dll"]);
  assert.match(missing ?? "", /python311.dll is missing/);
});

void test("a crash, or a kill by another process, is not blamed on the machine", () => {
  assert.equal(told("win32-x64", { status: 1, stderr: "event {}" }), undefined);
  assert.equal(told("linux-x64", { signal: "SIGKILL" }), undefined);
  assert.equal(told("darwin-arm64", { signal: "SIGKILL", answered: true }), undefined);
});
