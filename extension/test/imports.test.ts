import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import * as path from "node:path";
import { test } from "node:test";

/** `npm test` sets this to the extension's folder. */
const ROOT = path.dirname(process.env.npm_package_json ?? "");

function importsOf(file: string): string[] {
  const found = readFileSync(file, "utf8").matchAll(/from "(\.[^"]+)"/g);
  return Array.from(found, ([, name]) => path.join(file, "..", `${name ?? ""}.ts`));
}

void test("no module imports itself through others, even for a type", () => {
  const checked = new Set<string>();
  function visit(file: string, trail: string[]): void {
    assert.ok(!trail.includes(file), [...trail, file].join(" -> "));
    if (checked.has(file)) return;
    for (const next of importsOf(file)) visit(next, [...trail, file]);
    checked.add(file);
  }
  for (const folder of ["src", "webview"]) {
    for (const name of readdirSync(path.join(ROOT, folder), {
      recursive: true,
      encoding: "utf8",
    })) {
      if (name.endsWith(".ts")) visit(path.join(ROOT, folder, name), []);
    }
  }
  assert.ok(checked.size > 50);
});
