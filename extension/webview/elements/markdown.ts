// Builds elements from markdown-it's tokens. No HTML is ever parsed, and nothing is loaded.
import MarkdownIt from "markdown-it";
import { code } from "./code";
import { type Child, el } from "./dom";

const parser = new MarkdownIt({ html: false });
// Every link is parsed, so that its label reads well. `opening` decides which ones can be followed.
parser.validateLink = () => true;

type Token = ReturnType<typeof parser.parse>[number];

const TAGS = [
  ...(["p", "blockquote", "ul", "ol", "li", "em", "strong", "s"] as const),
  ...(["table", "thead", "tbody", "tr", "th", "td"] as const),
];

export function markdown(text: string): HTMLElement {
  return build(el("div", "markdown"), parser.parse(text, {}));
}

/** Text as it was typed, with fenced code set apart. */
export function prose(text: string): HTMLElement {
  const runs = text.split(/^```([\w+#-]*)\r?\n(.*?)\r?\n```$/gms);
  return el(
    "div",
    "prose",
    ...runs.map((run, index) => {
      if (index % 3) return index % 3 === 2 && code(run, runs[index - 1]);
      return run.trim() && el("p", "", run.replace(/^\n+/, "").trimEnd());
    }),
  );
}

function build(root: HTMLElement, tokens: Token[]): HTMLElement {
  const open = [root];
  tokens.forEach((token, index) => {
    const parent = open.at(-1) ?? root;
    if (token.hidden) return;
    if (token.nesting === 1) open.push(parent.appendChild(opening(token, tokens[index + 1])));
    else if (token.nesting === -1) open.pop();
    else if (token.type === "inline") build(parent, token.children ?? []);
    else parent.append(leaf(token) || "");
  });
  return root;
}

function opening(token: Token, next?: Token): HTMLElement {
  // An answer's headings all rank below its turn's.
  if (token.type === "heading_open") return next?.content ? el("h3", token.tag) : el("p", "");
  if (token.type === "link_open") return link(String(token.attrGet("href")));
  if (token.tag === "th" && !next?.content) return el("td", "");
  const element = el(TAGS.find((tag) => tag === token.tag) ?? "span", "");
  if (element instanceof HTMLOListElement) element.start = Number(token.attrGet("start") ?? 1);
  element.style.textAlign = /^text-align:(\w+)$/.exec(String(token.attrGet("style")))?.[1] ?? "";
  return element;
}

function link(target: string): HTMLElement {
  const element = /^https?:\/\//i.test(target) ? el("a", "") : el("span", "reference");
  if (element instanceof HTMLAnchorElement) element.href = target;
  element.title = target;
  return element;
}

function leaf(token: Token): Child {
  switch (token.type) {
    case "fence":
    case "code_block":
      return code(token.content.replace(/\n$/, ""), token.info.trim().split(/\s/)[0]);
    case "code_inline":
      return el("code", "", token.content);
    case "softbreak":
    case "hardbreak":
      return el("br", "");
    case "hr":
      return el("hr", "");
    case "image": {
      const note = el("span", "reference", `[Image not loaded: ${token.content || "no name"}]`);
      note.title = String(token.attrGet("src"));
      return note;
    }
    default:
      return token.content;
  }
}
