// A block of stored text, with a copy button and, where its language is known, colours.
import hljs from "highlight.js/lib/common";
import { button, type Child, el } from "./dom";
import { send } from "../host";

/** Some grammars take far more than linear time. */
const LONGEST_HIGHLIGHTED = 20_000;
const COPIED_MS = 1_500;

/** Most blocks are in closed folds, so each is coloured only when it comes into view. */
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) colourNow(target as HTMLElement);
  }
});
const waiting = new WeakSet<HTMLElement>();

export function colourNow(block: HTMLElement): void {
  watcher.unobserve(block);
  if (waiting.delete(block)) hljs.highlightElement(block);
}

export function code(text: string | null | undefined, language = ""): Child {
  if (!text) return null;
  const known = /^[\w+#-]+$/.test(language) && hljs.getLanguage(language);
  const content = el("code", known ? `language-${language}` : "", text);
  if (known && text.length <= LONGEST_HIGHLIGHTED) {
    waiting.add(content);
    watcher.observe(content);
  }
  return el("div", "code", el("pre", "", content), copyButton(text));
}

/** The style sheet draws its label, so that selecting a passage does not select the word. */
function copyButton(text: string): HTMLElement {
  const copy = button(
    "",
    () => {
      send({ kind: "copy", text });
      copy.ariaLabel = "Copied";
      setTimeout(() => (copy.ariaLabel = "Copy"), COPIED_MS);
    },
    "copy",
  );
  copy.ariaLabel = "Copy";
  return copy;
}
