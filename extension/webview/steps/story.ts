// Tells what an agent did in one line for each step, in the words of the sidecar's export/story.py.
import type { FileChange, ToolCall, Turn } from "../../src/protocol.generated";
import { clipped } from "../../src/wording";
import { el } from "../elements/dom";

export type Workspace = string | null;
type Part = string | HTMLElement;

const LONGEST_SUBJECT = 160;
const NAMED_FILES = 5;
const VERBS = { created: "Created", changed: "Edited", deleted: "Deleted" };

export function failed({ exitCode, result }: ToolCall): boolean {
  return Boolean(exitCode) || Boolean(result?.isError);
}

export function succeeded(call: ToolCall): boolean {
  return !failed(call) && !call.denied;
}

/** An edit has a line for each of its changes, and any other step has one. */
export function callLine(call: ToolCall, workspace: Workspace, change?: FileChange): HTMLElement {
  if (!change) return line(...what(call, workspace), ...outcome(call));
  return line(
    `${VERBS[change.kind ?? "changed"]} `,
    path(relative(change.file, workspace)),
    ...(succeeded(call) ? counts(change) : outcome(call)),
  );
}

export function readsLine(calls: ToolCall[], workspace: Workspace): HTMLElement {
  const files = calls.flatMap((call) => call.files ?? []);
  return line("Read ", ...paths(files, workspace));
}

export function editLine(file: string | null | undefined, workspace: Workspace): HTMLElement {
  return line("Edit to ", file ? path(relative(file, workspace)) : "a file");
}

/** A line for each file that the turn changed, with the sum of its edits. */
export function changedFiles(turn: Turn, workspace: Workspace): HTMLElement[] {
  const { toolCalls = [], responses = [] } = turn;
  const changes: FileChange[] = [
    ...toolCalls
      .filter((call) => call.action === "edit" && succeeded(call))
      .flatMap(({ changes, files = [] }) =>
        changes?.length ? changes : files.map((file) => ({ file })),
      ),
    ...responses.flatMap(({ file }) => (file ? [{ file }] : [])),
  ];
  const totals = new Map<string, { added: number; removed: number }>();
  for (const { file, added, removed } of changes) {
    const name = relative(file, workspace);
    const total = totals.get(name) ?? { added: 0, removed: 0 };
    totals.set(name, {
      added: total.added + (added ?? 0),
      removed: total.removed + (removed ?? 0),
    });
  }
  return Array.from(totals, ([name, total]) => line(path(name), ...counts(total)));
}

/** A path in the workspace, or in one of its worktrees, without the folder that they share. */
function relative(file: string, workspace: Workspace): string {
  if (!workspace) return file;
  const forward = (text: string) => text.replaceAll("\\", "/");
  const root = forward(workspace).replace(/\/$/, "");
  if (forward(file).slice(0, root.length).toLowerCase() !== root.toLowerCase()) return file;
  const rest = file.slice(root.length);
  const shared = /^(?:(?:\.worktrees|\/\.claude\/worktrees)\/[^/]+)?(?:\/|$)/.exec(forward(rest));
  return shared ? rest.slice(shared[0].length) || "." : file;
}

/** Agents often begin with a `cd` into the workspace, which would fill a narrow pane by itself. */
function command(text: string, workspace: Workspace): string {
  const [cd = "", , folder = ""] = /^cd (["']?)([^"'&\n]+)\1 && /.exec(text) ?? [];
  return relative(folder, workspace) === "." ? text.slice(cd.length) : text;
}

function what(call: ToolCall, workspace: Workspace): Part[] {
  const { action, startLine, endLine } = call;
  const files = paths(call.files ?? [], workspace);
  const subject = action === "run" ? command(call.subject ?? "", workspace) : call.subject;
  const text = short(subject);
  const [literal, words] = [el("code", "subject", text), el("span", "subject", text)];
  if (text) {
    const isEverywhere = (call.files ?? []).every((file) => relative(file, workspace) === ".");
    if (action === "search")
      return ["Searched for ", literal, ...(isEverywhere ? [] : [" in ", ...files])];
    if (action === "run") return ["Ran ", literal];
    if (action === "delegate") return ["Delegated: ", words];
    if (action === "plan") return ["Planned: ", words];
    if (action === "web")
      return text.includes("://") ? ["Fetched ", literal] : ["Searched the web for ", words];
  }
  if (files.length) {
    if (action === "read")
      return ["Read ", ...files, startLine ? `:${startLine}-${endLine ?? ""}` : ""];
    if (action === "search") return ["Listed ", ...files];
    if (action === "edit") return ["Edited ", ...files];
  }
  const about = text || (files.length ? "" : short(call.label));
  const object = about ? [el("span", "subject", about)] : files;
  return ["Used ", el("code", "", call.name), object.length ? ": " : "", ...object];
}

function short(text: string | null | undefined): string {
  return clipped((text ?? "").replace(/\s+/g, " ").trim(), LONGEST_SUBJECT);
}

function outcome(call: ToolCall): Part[] {
  if (succeeded(call)) return [];
  const word = call.denied ? "denied" : call.exitCode ? `exit ${call.exitCode}` : "failed";
  return [", ", el("span", "failure", word)];
}

function counts({ added, removed }: Pick<FileChange, "added" | "removed">): Part[] {
  return [
    added ? el("span", "added", ` +${added.toLocaleString("en")}`) : "",
    removed ? el("span", "removed", ` −${removed.toLocaleString("en")}`) : "",
  ];
}

function paths(files: string[], workspace: Workspace): Part[] {
  const distinct = [...new Set(files.map((file) => relative(file, workspace)))];
  const named = distinct.slice(0, NAMED_FILES).flatMap((file) => [", ", path(file)]);
  const more = distinct.length - NAMED_FILES;
  return [...named.slice(1), ...(more > 0 ? [` and ${more} more`] : [])];
}

/** The folders are apart from the name, so that the style sheet can shorten them first. */
function path(file: string): HTMLElement {
  const cut = Math.max(file.lastIndexOf("/", file.length - 2), file.lastIndexOf("\\")) + 1;
  const part = (className: string, text: string) =>
    text && el("span", className, el("bdi", "", text));
  const element = el(
    "span",
    "path",
    part("folders", file.slice(0, cut)),
    part("name", file.slice(cut)),
  );
  element.title = file;
  return element;
}

function line(...parts: Part[]): HTMLElement {
  return el("span", "line", ...parts);
}
