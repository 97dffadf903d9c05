import type { Turn } from "../../src/protocol.generated";
import type { Comparison } from "../../src/views/replayMessages";
import { time } from "../../src/wording";
import { badge, button, type Child, el, fields } from "../elements/dom";
import { send } from "../host";
import { prose } from "../elements/markdown";
import { steps } from "../steps/steps";
import { attachment } from "./attachment";
import { parentLink, turnFacts } from "./metadata";
import { sections } from "./sections";
import { totals } from "./totals";

/** What a turn's look depends on, beside the turn. */
export interface Setting {
  /** The turn with its edits and retries, oldest first. */
  versions: string[];
  /** How the next version differs, if that is on the page. */
  laterChange?: Turn["change"];
  everyBranch: boolean;
  /** The conversation was made with this view's Fork button. */
  isFork: boolean;
  /** This window is waiting for a model's answer to that fork. */
  sending: boolean;
  /** The conversation was forked in a chat, and shows turns of its original. */
  sharesTurns: boolean;
  /** Paths are shown relative to this folder. */
  workspace: string | null;
}

/** The name of the file that Continue in Chat attaches. */
const TRANSCRIPT = /chatledger-\w+-\w+\.md$/;

const STATES = {
  running: ["Unfinished", ""],
  cancelled: ["Cancelled", "warning"],
  failed: ["Failed", "bad"],
  unsent: ["Not sent", ""],
  sending: ["Sending", "accent"],
  interrupted: ["Interrupted", "warning"],
} as const;
const INTERRUPTED =
  "No answer was stored. The window that sent this was closed or reloaded, unless it is still waiting.";

export function renderTurn(turn: Turn, setting: Setting): HTMLElement {
  const { attachments = [] } = turn;
  const article = el(
    "article",
    turn.superseded ? "superseded" : "current",
    turn.followsGap && el("p", "gap", "The turn before this one was deleted or never stored."),
    heading(turn, setting),
    el("div", "prompt", prompt(turn, setting), ...attachments.map(attachment)),
    ...steps(turn, setting.workspace),
    stateOf(turn, setting) === "interrupted" && el("p", "muted", INTERRUPTED),
    turn.error && el("pre", "error", turn.error),
    totals(turn, setting.workspace),
    el("footer", "", turnFacts(turn), sections(turn), actions(turn, setting)),
  );
  article.id = turn.id;
  article.tabIndex = -1;
  article.ariaLabel = `Turn ${turn.number}${turn.superseded ? ", superseded" : ""}`;
  return article;
}

function prompt(turn: Turn, setting: Setting): Child {
  const typed = prose(turn.prompt);
  if (isDropped(turn, setting)) return fields({ "Dropped, not sent": el("del", "muted", typed) });
  const { editedPrompt } = turn;
  return typeof editedPrompt === "string"
    ? fields({ Typed: typed, Sent: prose(editedPrompt) })
    : typed;
}

/** Forks that an earlier release stored say so only in their sections. */
function isDropped({ editedPrompt, sections = [] }: Turn, { isFork }: Setting): boolean {
  const asking = sections.filter(({ kind }) => kind === "user").at(-1);
  return editedPrompt === "" || (isFork && asking?.deleted === true);
}

function heading(turn: Turn, setting: Setting): HTMLElement {
  const { replayParentSessionId: session, replayParentTurnId: parent } = turn;
  const state = stateOf(turn, setting);
  return el(
    "header",
    "",
    el("h2", "", `Turn ${turn.number}`),
    turn.replaces &&
      badge(
        turn.change ? { edit: "Edited", retry: "Retried" }[turn.change] : "Sent again",
        "accent",
      ),
    turn.superseded && badge("Superseded", "warning"),
    state !== "done" && badge(STATES[state][0], STATES[state][1]),
    turn.shared && badge("Shared with the original"),
    turn.partial && badge("Partial", "warning"),
    ...versionLinks(turn, setting),
    session && parentLink(parentLabel(turn, setting), session, parent),
    el("span", "muted when", turn.askedAt ? time(turn.askedAt) : null),
  );
}

function parentLabel({ shared, attachments = [] }: Turn, setting: Setting): string {
  if (shared) return "Show in the original";
  if (attachments.some(({ name, file }) => TRANSCRIPT.test(file ?? name))) return "Continued from…";
  return setting.isFork || setting.sharesTurns ? "Forked from…" : "Copied from…";
}

/** With one branch shown, going to another version switches the branch. */
function versionLinks(turn: Turn, { versions, laterChange, everyBranch }: Setting): Child[] {
  const index = versions.indexOf(turn.id);
  const [earlier, later] = [versions[index - 1], versions[index + 1]];
  const go = (label: string, turnId: string) =>
    button(label, () => send({ kind: "go", to: { turnId } }), "link");
  const replacedBy = laterChange && `Replaced by ${laterChange === "edit" ? "an edit" : "a retry"}`;
  return [
    earlier && go(`${everyBranch ? "↑" : "←"} Earlier version`, earlier),
    index >= 0 && !everyBranch && el("span", "version", `${index + 1} of ${versions.length}`),
    later && go(everyBranch ? `↓ ${replacedBy ?? "Later version"}` : "Later version →", later),
    turn.cut && !later && el("span", "muted", "Taken out of the chat"),
  ];
}

function actions(turn: Turn, setting: Setting): HTMLElement {
  const turnId = turn.id;
  const unsent = stateOf(turn, setting) === "unsent";
  const run = (label: string, command: "restore" | "sendFork" | "deleteTurn", look = "link") =>
    button(label, () => send({ kind: "run", command, turnId }), look);
  const compare = (label: string, what: Comparison) =>
    button(label, () => send({ kind: "run", command: "compare", turnId, what }), "link");
  return el(
    "div",
    "actions",
    unsent && run("Send to a Model…", "sendFork", "primary"),
    setting.isFork && !unsent && !setting.sending && run("Send again…", "sendFork"),
    button(unsent ? "Edit" : "Fork", () => send({ kind: "draft", turnId }), "link"),
    run("Continue from here", "restore"),
    turn.change === "edit" && compare("Compare prompts", "prompts"),
    turn.change && compare("Compare answers", "answers"),
    Boolean(turn.editedPrompt) && compare("Compare typed and sent", "sent"),
    run("Delete turn", "deleteTurn", "link delete"),
  );
}

/** A fork gets its model when the call starts, and stays "running" until the call ends. */
function stateOf({ state = "done", model, superseded }: Turn, { isFork, sending }: Setting) {
  if (!isFork || state !== "running") return state;
  if (!model) return "unsent";
  return sending && !superseded ? "sending" : "interrupted";
}
