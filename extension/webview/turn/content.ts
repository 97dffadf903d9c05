// The parts of a turn: answers, tool calls and attachments.
import type { Attachment, Response, ToolCall, Turn, Withheld } from "../../src/protocol.generated";
import { count } from "../../src/wording";
import { code } from "../elements/code";
import { badge, type Child, el, fields, fold, preview } from "../elements/dom";
import { markdown } from "../elements/markdown";

const WHY_WITHHELD: Record<Withheld["reason"], string> = {
  "file-content": "file content is not stored",
  "tool-output": "tool output is not stored",
  deleted: "it was deleted",
  "not-stored": "it was never stored",
  damaged: "the stored copy is damaged",
};

export function withheld(what: Withheld | null | undefined): Child {
  if (!what) return null;
  const size = what.size ? ` (${count(what.size, "character")})` : "";
  return el("span", "withheld", `Withheld: ${WHY_WITHHELD[what.reason]}${size}`);
}

function textOrReason(
  text: string | null | undefined,
  what: Withheld | null | undefined,
  language?: string,
): Child {
  return (Boolean(text) || Boolean(what)) && el("div", "", code(text, language), withheld(what));
}

type Step = ToolCall | Response;

/** The responses and tool calls in the order in which they happened, a sub-agent's under its call. */
export function steps({ toolCalls = [], responses = [], model }: Turn): HTMLElement[] {
  const both = [...toolCalls, ...responses];
  const own: Step[] = [];
  const delegated = new Map<Step, Step[]>();
  const calls = new Map<string, ToolCall>();
  // A step goes only under a call that came before it, so no log can hide one in a cycle.
  for (const step of both.toSorted(
    (a, b) => (a.position ?? both.length) - (b.position ?? both.length),
  )) {
    const parent = calls.get(step.parentCallId ?? "");
    (parent ? (delegated.get(parent) ?? own) : own).push(step);
    if ("name" in step && step.id) {
      calls.set(step.id, step);
      delegated.set(step, []);
    }
  }

  function render(step: Step): HTMLElement[] {
    if (!("name" in step)) return [response(step, model)];
    const inner = delegated.get(step) ?? [];
    if (!inner.length) return [toolCall(step)];
    const summary = ["Sub-agent", el("span", "muted", count(inner.length, "step"))];
    return [toolCall(step), fold("step subagent", summary, ...inner.flatMap(render))];
  }
  return own.flatMap(render);
}

function response(step: Response, turnModel: Turn["model"]): HTMLElement {
  const { kind = "text", text, file, model, withheld: missing } = step;
  if (kind === "text") {
    const author = model && model !== turnModel && el("div", "muted model", `Answered by ${model}`);
    return el("div", "answer", author, markdown(text ?? ""), withheld(missing));
  }
  if (kind === "thinking") {
    return fold(
      "step thinking",
      ["Thinking", preview(text)],
      markdown(text ?? ""),
      withheld(missing),
    );
  }
  const summary = ["Edit", file && el("code", "", file), missing && badge("Withheld")];
  return fold("step edit", summary, textOrReason(text, missing, file?.split(".").at(-1)));
}

function toolCall(call: ToolCall): HTMLElement {
  const { result } = call;
  return fold(
    "step tool",
    [
      "Tool",
      el("code", "", call.name),
      call.denied && badge("Denied", "warning"),
      result?.isError && badge("Error", "bad"),
      (call.withheld ?? result?.withheld) && badge("Withheld"),
      call.byUser && badge("Run by you"),
      call.hidden && badge("Not shown in chat"),
      preview(call.label ?? call.files?.[0] ?? call.arguments),
    ],
    fields({
      State: call.denied ? "Denied" : result?.isError ? "Failed" : result ? "Done" : "Unknown",
      Label: call.label,
      Files: call.files?.join("\n"),
      Arguments: textOrReason(call.arguments, call.withheld, "json") || "Not recorded",
      Result: result ? textOrReason(result.text, result.withheld) || "Empty" : "Not recorded",
    }),
  );
}

export function attachment(item: Attachment): HTMLElement {
  const lines = item.startLine ? `:${item.startLine}–${item.endLine ?? item.startLine}` : "";
  const summary = ["Attached", el("code", "", item.name + lines), withheld(item.withheld)];
  const content =
    item.kind === "image"
      ? item.content && "An image is stored. The JSON export holds it."
      : code(item.content);
  return fold(
    "attachment",
    summary,
    fields({ Kind: item.kind ?? "file", File: item.file, Type: item.mimeType, Content: content }),
  );
}
