// The parts of a turn: answers, tool calls, attachments and sections.
import type {
  Attachment,
  Response,
  Section,
  ToolCall,
  Turn,
  Withheld,
} from "../src/protocol.generated";
import { count } from "../src/wording";
import { badge, type Child, code, el, fields, fold } from "./dom";

const WHY_WITHHELD: Record<Withheld["reason"], string> = {
  "file-content": "file content is not stored",
  "tool-output": "tool output is not stored",
  deleted: "it was deleted",
  "not-stored": "it was never stored",
  damaged: "the stored copy is damaged",
};

function withheld(what: Withheld | null | undefined): Child {
  if (!what) return null;
  const size = what.size ? ` (${count(what.size, "character")})` : "";
  return el("span", "withheld", `Withheld: ${WHY_WITHHELD[what.reason]}${size}`);
}

function textOrReason(text: string | null | undefined, what: Withheld | null | undefined): Child {
  return (Boolean(text) || Boolean(what)) && el("div", "", code(text), withheld(what));
}

/** Text as it was written, with fenced code set apart. */
export function prose(text: string): HTMLElement {
  const runs = text.split(/^```[\w+#-]*\r?\n(.*?)\r?\n```$/gms);
  return el(
    "div",
    "prose",
    ...runs.map((run, index) =>
      index % 2 ? code(run) : run.trim() && el("p", "", run.replace(/^\n+|\n+$/g, "")),
    ),
  );
}

/** The responses and tool calls in the order in which they happened. */
export function steps({ toolCalls = [], responses = [] }: Turn): HTMLElement[] {
  const both = [...toolCalls, ...responses];
  return both
    .toSorted((a, b) => (a.position ?? both.length) - (b.position ?? both.length))
    .map((step) => ("name" in step ? toolCall(step) : response(step)));
}

function response({ kind = "text", text, file, withheld: missing }: Response): HTMLElement {
  if (kind === "text") return el("div", "answer", prose(text ?? ""), withheld(missing));
  const summary = kind === "edit" ? ["Edit", el("code", "", file)] : ["Thinking"];
  return fold(`step ${kind}`, summary, textOrReason(text, missing));
}

function toolCall(call: ToolCall): HTMLElement {
  const { result } = call;
  return fold(
    "step tool",
    [
      "Tool",
      el("code", "", call.name),
      call.label && el("span", "muted", call.label),
      call.denied && badge("Denied", "warning"),
      result?.isError && badge("Error", "bad"),
      call.hidden && badge("Not shown in chat"),
    ],
    fields({
      Files: call.files?.join("\n"),
      Arguments: textOrReason(call.arguments, call.withheld) || "Not recorded",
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

export function section(item: Section): HTMLElement {
  const edited = typeof item.editedText === "string";
  return fold(
    "section",
    [
      el("code", "", item.kind),
      item.label,
      typeof item.tokenCount === "number" && el("span", "muted", count(item.tokenCount, "token")),
      edited && badge("Edited", "accent"),
      item.deleted && badge("Deleted before sending", "warning"),
    ],
    item.earlierTurns && el("p", "muted", "Stands for the turns before this one."),
    edited
      ? fields({ Original: code(item.originalText), Edited: code(item.editedText) || "Empty" })
      : code(item.originalText),
    withheld(item.withheld),
  );
}
