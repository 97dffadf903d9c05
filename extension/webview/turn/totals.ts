// What a turn changed and what it cost, in the words of the sidecar's export/story.py.
import type { Turn, Usage } from "../../src/protocol.generated";
import { count } from "../../src/wording";
import { type Child, el, fields, fold } from "../elements/dom";
import { changedFiles, type Workspace } from "../steps/story";

const LISTED_FILES = 8;

export function totals(turn: Turn, workspace: Workspace): Child {
  const files = changedFiles(turn, workspace);
  const list = fields({
    Changed: files.length > 0 && fileList(files),
    Model: turn.model,
    Tokens: tokens(turn),
    Took: turn.durationMs ? duration(turn.durationMs) : null,
  });
  list.className = "totals";
  return list.hasChildNodes() && list;
}

function fileList(files: HTMLElement[]): HTMLElement {
  const rest = files.slice(LISTED_FILES);
  const more = rest.length > 0 && fold("more", [count(rest.length, "more file")], ...rest);
  return el("div", "changed", ...files.slice(0, LISTED_FILES), more);
}

/** A line for each model. A turn with no usage may still have its prompt's and answer's counts. */
function tokens({ usage = [], model, promptTokens, completionTokens }: Turn): string {
  if (!usage.length) return figures({ inputTokens: promptTokens, outputTokens: completionTokens });
  const name = (used: Usage) =>
    used.model && (usage.length > 1 || !model) ? `${used.model}: ` : "";
  return usage.map((used) => name(used) + figures(used)).join("\n");
}

function figures(used: Usage): string {
  const say = (amount: number | null | undefined, name: string) =>
    typeof amount === "number" &&
    `${amount.toLocaleString("en", { maximumFractionDigits: 2 })} ${name}`;
  const unlessZero: typeof say = (amount, name) => amount !== 0 && say(amount, name);
  const said = [
    say(used.inputTokens, "in"),
    unlessZero(used.cacheReadTokens, "read from cache"),
    unlessZero(used.cacheWriteTokens, "written to cache"),
    say(used.outputTokens, "out"),
    unlessZero(used.credits, "credits"),
    unlessZero(used.premiumRequests, "premium requests"),
  ];
  return said.filter(Boolean).join(", ") + (used.partial ? " (for a part of the turn)" : "");
}

function duration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}
