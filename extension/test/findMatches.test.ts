import assert from "node:assert/strict";
import { test } from "node:test";
import { findMatches } from "../webview/findMatches";

const found = (text: string, ...matches: string[]) =>
  findMatches(text, matches).map((span) => text.slice(...span));

void test("case, accents and the kind of white space do not matter", () => {
  const text = "Un CAFÉ, un cafe\u0301 à\n Zürich";
  assert.deepEqual(found(text, "cafe", "a zurich"), ["CAFÉ", "cafe\u0301", "à\n Zürich"]);
});

void test("a part of a word is marked only where the word itself is missing", () => {
  assert.deepEqual(found("average RAG myRagIndex", "rag"), ["RAG", "Rag"]);
  assert.deepEqual(found("average", "rag"), ["rag"]);
});

void test("code is found as it is, and inside JSON", () => {
  const code = 'f("a.*\\b")';
  assert.deepEqual(found(`${code} f("ax") ${JSON.stringify(code)}`, code), [
    code,
    JSON.stringify(code).slice(1, -1),
  ]);
});

void test("matches that overlap become one", () => {
  assert.deepEqual(found("index.html", "index", "index.html", "html", ""), ["index.html"]);
});
