import assert from "node:assert/strict";
import { test } from "node:test";
import { Refresher } from "../src/views/refresher";

void test("requests during a read cause one more read", async () => {
  let reads = 0;
  const refresher = new Refresher(() => {
    reads++;
    return Promise.resolve();
  });
  await Promise.all([refresher.request(), refresher.request(), refresher.request()]);
  assert.equal(reads, 2);
});

void test("a read that fails does not block the next", async () => {
  const refresher = new Refresher(() => Promise.reject(new Error("failed")));
  await assert.rejects(refresher.request());
  await assert.rejects(refresher.request());
});
