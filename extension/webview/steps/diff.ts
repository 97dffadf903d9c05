// Draws the changed lines of an edit, which the sidecar stores in the unified format.
import { type Child, el } from "../elements/dom";

export function diff(text: string | null | undefined): Child {
  if (!text) return null;
  // Neighbours of one kind share an element, since a new file can have thousands of lines.
  const runs: string[][] = [];
  // A bare "@@" only parts two excerpts, so the first excerpt needs none.
  for (const line of text.replace(/^@@\n/, "").split("\n")) {
    const run = runs.at(-1);
    if (run && run[0]?.[0] === line[0]) run.push(line);
    else runs.push([line]);
  }
  return el("pre", "diff", ...runs.map((run) => linesOfOneKind(run.join("\n") + "\n")));
}

function linesOfOneKind(text: string): HTMLElement {
  if (text.startsWith("+")) return el("ins", "", text);
  if (text.startsWith("-")) return el("del", "", text);
  return el("span", text.startsWith("@") ? "muted" : "", text);
}
