// Marks what a search matched, and brings the match that the hit showed into view.
import { colourNow } from "./elements/code";
import { el } from "./elements/dom";
import { findMatches, type Span } from "./findMatches";

const CONTEXT = 160;
/** The snippet is compared with the surroundings of this many marks. */
const MOST_COMPARED = 2_000;

/** Marks the matches in every turn of the page, and takes away the marks of an earlier search. */
export function markMatches(articles: HTMLElement[], matches: string[]): void {
  const key = matches.join("\n");
  for (const article of articles) {
    if ((article.dataset.marked ?? "") === key) continue;
    article.dataset.marked = key;
    for (const old of article.querySelectorAll(".marked")) old.replaceWith(old.textContent);
    // Colouring a block rewrites its text, which would drop the marks.
    for (const block of article.querySelectorAll<HTMLElement>(".code code")) {
      if (findMatches(block.textContent, matches).length) colourNow(block);
    }
    const nodes = textNodes(article);
    mark(nodes, findMatches(nodes.map(textOf).join(""), matches));
  }
}

/** Opens the folds around the mark whose surroundings are most like the snippet, and scrolls to it. */
export function reveal(article: HTMLElement, snippet: string): void {
  const pairs = (text: string) => {
    const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
    return new Set([...words, ...words.map((word, at) => `${word} ${words[at + 1] ?? ""}`)]);
  };
  const wanted = [...pairs(snippet)];
  const nodes = textNodes(article);
  const text = nodes.map(textOf).join("");
  let best: { mark?: HTMLElement; score: number } = { score: -1 };
  let [at, compared] = [0, 0];
  for (const node of nodes) {
    const mark = node.parentElement;
    if (mark?.tagName === "MARK" && compared++ < MOST_COMPARED) {
      const around = pairs(text.slice(Math.max(0, at - CONTEXT / 4), at + CONTEXT));
      const score = wanted.filter((each) => around.has(each)).length;
      if (score > best.score) best = { mark, score };
    }
    at += textOf(node).length;
  }
  for (const old of document.querySelectorAll("mark.current")) old.className = "";
  if (!best.mark) return;
  best.mark.className = "current";
  for (let part: Element | null = best.mark; part; part = part.parentElement) {
    if (part instanceof HTMLDetailsElement) part.open = true;
  }
  best.mark.scrollIntoView({ block: "center", inline: "nearest" });
}

/** The text of the chat, without the view's own headings and buttons. */
function textNodes(article: HTMLElement): Text[] {
  const walker = document.createTreeWalker(article, NodeFilter.SHOW_TEXT);
  const nodes: Text[] = [];
  while (walker.nextNode()) {
    const node = walker.currentNode as Text;
    if (!node.parentElement?.closest("article > header, button, dt")) nodes.push(node);
  }
  return nodes;
}

/** A line break follows the last text of a block, so that no match runs from one block into the next. */
function textOf(node: Text): string {
  let last: Node = node;
  while (!last.nextSibling && last.parentElement?.matches("span, mark, code, a, em, strong")) {
    last = last.parentElement;
  }
  return last.nextSibling ? node.data : `${node.data}\n`;
}

/** A match can span several nodes, as in coloured code. Each piece gets its own mark. */
function mark(nodes: Text[], spans: Span[]): void {
  let [start, next] = [0, 0];
  for (const node of nodes) {
    const { data } = node;
    const after = start + textOf(node).length;
    const pieces: (string | HTMLElement)[] = [];
    let done = 0;
    for (let span; (span = spans[next]) && span[0] < after; next++) {
      const [from, to] = [Math.max(span[0] - start, 0), Math.min(span[1] - start, data.length)];
      if (from < to) pieces.push(data.slice(done, from), el("mark", "", data.slice(from, to)));
      done = Math.max(done, to);
      if (span[1] > after) break;
    }
    // One element takes the node's place, so that a flex row does not pull the word apart.
    if (pieces.length) node.replaceWith(el("span", "marked", ...pieces, data.slice(done)));
    start = after;
  }
}
