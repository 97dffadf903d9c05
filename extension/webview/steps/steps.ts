// All that answered a prompt: text, thinking, and a row for each tool call.
import type { FileChange, Response, ToolCall, Turn, Withheld } from "../../src/protocol.generated";
import { count } from "../../src/wording";
import { code } from "../elements/code";
import { badge, type Child, el, fields, fold, preview } from "../elements/dom";
import { markdown } from "../elements/markdown";
import { withheld } from "../turn/withheld";
import { diff } from "./diff";
import { callLine, editLine, failed, readsLine, succeeded, type Workspace } from "./story";

type Step = ToolCall | Response;

const SUBJECTS = {
  run: "Command",
  search: "Pattern",
  delegate: "Task",
  plan: "Plan",
  web: "Query or URL",
  read: "Subject",
  edit: "Subject",
  other: "Subject",
};

/** The responses and tool calls in the order in which they happened, a sub-agent's under its call. */
export function steps(turn: Turn, workspace: Workspace): HTMLElement[] {
  const { toolCalls = [], responses = [], model } = turn;
  // VS Code logs an edit twice. Without its text, the response adds nothing to the call's row.
  const edited = new Set(toolCalls.flatMap(({ changes = [] }) => changes.map(({ file }) => file)));
  const isTold = (step: Step) =>
    "name" in step || Boolean(step.text) || !edited.has(step.file ?? "");
  const both = [...toolCalls, ...responses];
  const ordered = both.toSorted(
    (a, b) => (a.position ?? both.length) - (b.position ?? both.length),
  );
  const places = new Map(ordered.map((step, place) => [step, place]));
  const own: Step[] = [];
  const delegated = new Map<Step, Step[]>();
  const calls = new Map<string, ToolCall>();
  // A step goes only under a call that came before it, so no log can hide one in a cycle.
  for (const step of ordered.filter(isTold)) {
    const parent = calls.get(step.parentCallId ?? "");
    (parent ? (delegated.get(parent) ?? own) : own).push(step);
    if ("name" in step && step.id) {
      calls.set(step.id, step);
      delegated.set(step, []);
    }
  }

  function renderAll(some: Step[]): HTMLElement[] {
    return groupReads(some).flatMap((item) => {
      if (!Array.isArray(item)) return render(item);
      const rows = item.flatMap(render);
      return item.length > 1 ? fold("step reads", [readsLine(item, workspace)], ...rows) : rows;
    });
  }

  /** Blame finds a row by its step's place and its file. */
  function labelled(row: HTMLElement, step: Step, file?: string | null): HTMLElement {
    row.dataset.step = String(places.get(step));
    if (file) row.dataset.file = file;
    return row;
  }

  function render(step: Step): HTMLElement[] {
    if (!("name" in step)) return [labelled(response(step, model, workspace), step, step.file)];
    const rows = toolCall(step, workspace).map((row, index) =>
      labelled(row, step, step.changes?.[index]?.file),
    );
    const inner = delegated.get(step) ?? [];
    if (!inner.length) return rows;
    const summary = ["Sub-agent", el("span", "muted", count(inner.length, "step"))];
    return [...rows, fold("step subagent", summary, ...renderAll(inner))];
  }
  return renderAll(own);
}

/** Puts each run of reads into a list. A read that failed stays apart, where it is seen. */
function groupReads(some: Step[]): (Step | ToolCall[])[] {
  const grouped: (Step | ToolCall[])[] = [];
  for (const step of some) {
    const last = grouped.at(-1);
    if (!("name" in step && step.action === "read" && step.files?.length && succeeded(step)))
      grouped.push(step);
    else if (Array.isArray(last)) last.push(step);
    else grouped.push([step]);
  }
  return grouped;
}

function response(step: Response, turnModel: Turn["model"], workspace: Workspace): HTMLElement {
  const { kind = "text", text, file, model, withheld: missing } = step;
  if (kind === "text") {
    const author = model && model !== turnModel && el("div", "muted model", `Answered by ${model}`);
    return el("div", "answer", author, markdown(text ?? ""), withheld(missing));
  }
  if (kind === "thinking") {
    return fold(
      "step thinking",
      ["Thinking", preview(text?.replace(/^\*\*(.+?)\*\*/, "$1"))],
      markdown(text ?? ""),
      withheld(missing),
    );
  }
  const language = file?.split(".").at(-1);
  return fold("step edit", [editLine(file, workspace)], textOrReason(text, missing, language));
}

/** An edit has a row for each of its files. The first row holds the arguments and the result. */
function toolCall(call: ToolCall, workspace: Workspace): HTMLElement[] {
  const changes = call.changes?.length ? call.changes : [undefined];
  return changes.map((change, index) => {
    const summary = [
      callLine(call, workspace, change),
      call.byUser && badge("Run by you"),
      call.hidden && badge("Not shown in chat"),
      !(change ?? call.subject ?? call.label ?? call.files?.length) && preview(call.arguments),
    ];
    const facts = fields({ ...callFacts(call, change), ...(index ? {} : payloads(call)) });
    const lines = diff(change?.diff);
    // The arguments repeat the diff in a form that is harder to read.
    const details = lines ? fold("call", [el("span", "muted", "Tool call")], facts) : facts;
    return fold("step tool", summary, lines, details);
  });
}

function callFacts(call: ToolCall, change?: FileChange): Record<string, Child> {
  return {
    Tool: el("code", "", call.name),
    State: call.denied ? "Denied" : failed(call) ? "Failed" : call.result ? "Done" : "Unknown",
    "Exit code": call.exitCode?.toString(),
    Label: call.label,
    [SUBJECTS[call.action ?? "other"]]: code(call.subject, call.action === "run" ? "bash" : ""),
    Files: change?.file ?? call.files?.join("\n"),
  };
}

function payloads({
  arguments: given,
  withheld: missing,
  result,
}: ToolCall): Record<string, Child> {
  return {
    Arguments: textOrReason(given, missing, "json") || "Not recorded",
    Result: result ? textOrReason(result.text, result.withheld) || "Empty" : "Not recorded",
  };
}

function textOrReason(
  text: string | null | undefined,
  what: Withheld | null | undefined,
  language?: string,
): Child {
  return (Boolean(text) || Boolean(what)) && el("div", "", code(text, language), withheld(what));
}
