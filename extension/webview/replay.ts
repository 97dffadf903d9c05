import type { Page, Turn } from "../src/protocol.generated";
import type { Shown, ToWebview } from "../src/views/replayMessages";
import { storedCalls, storedTurns, title } from "../src/wording";
import { badge, button, el, fold } from "./elements/dom";
import { type Block, draw } from "./draw";
import { closeFork, forkAnswered, openFork } from "./turn/fork";
import { remember, send } from "./host";
import { conversationFacts } from "./turn/metadata";
import { markMatches } from "./matches";
import { arrive, articles, step } from "./moving";
import { renderTurn } from "./turn/turn";
import { withheldNote, withheldReasons } from "./turn/withheld";

let shown: Shown | undefined;

function banner({ page: { summary }, place, recording, mirror }: Shown): HTMLElement {
  const run = (label: string, command: "restore" | "rename" | "export" | "delete", look = "") =>
    button(label, () => send({ kind: "run", command }), look);
  const element = el(
    "header",
    "banner",
    el(
      "div",
      "row",
      el("h1", "", title(summary)),
      run("Continue in Chat", "restore", "primary"),
      run("Rename", "rename"),
      run("Export", "export"),
      run("Delete", "delete"),
    ),
    fold(
      "overview",
      [
        badge("Persisted", "good"),
        summary.pinned && badge("Pinned", "accent"),
        summary.sourceGone && badge("Source file is gone"),
        !recording && badge("New turns are not being stored", "warning"),
        mirror !== undefined && badge(mirror, "warning"),
        `${storedTurns(summary)} · ${storedCalls(summary)}`,
      ],
      conversationFacts(summary),
    ),
    el(
      "div",
      "row",
      summary.supersededTurns > 0 && branchSwitch(place.everyBranch),
      summary.turns + summary.supersededTurns > 1 &&
        el(
          "span",
          "muted keys",
          el("kbd", "", "J"),
          " next turn ",
          el("kbd", "", "K"),
          " previous",
        ),
    ),
  );
  element.id = "banner";
  element.tabIndex = -1;
  return element;
}

function branchSwitch(every: boolean): HTMLElement {
  const choice = (label: string, everyBranch: boolean) => {
    const element = button(label, () => send({ kind: "go", to: { everyBranch } }));
    element.ariaPressed = String(everyBranch === every);
    return element;
  };
  const group = el("div", "switch", choice("Every branch", true), choice("One branch", false));
  group.role = "group";
  group.ariaLabel = "Branches";
  return group;
}

function turnBlock(turn: Turn, { page, place, sending }: Shown): Block {
  const setting = {
    versions: page.versions.find((ids) => ids.includes(turn.id)) ?? [],
    laterChange: page.turns.find(({ replaces }) => replaces === turn.id)?.change,
    everyBranch: place.everyBranch,
    isFork: page.summary.source === "fork",
    sending,
    sharesTurns: Boolean(page.summary.sharedTurns),
    workspace: page.summary.workspace,
  };
  return [[turn, setting], () => renderTurn(turn, setting)];
}

function pager({ page, pages }: Page): HTMLElement {
  const to = (label: string, number: number) => {
    const element = button(label, () => send({ kind: "go", to: { page: number, edge: "first" } }));
    element.disabled = number === page || number < 0 || number >= pages;
    return element;
  };
  const nav = el(
    "nav",
    "",
    to("First", 0),
    to("Earlier turns", page - 1),
    el("span", "muted", `Page ${page + 1} of ${pages}`),
    to("Later turns", page + 1),
    to("Last", pages - 1),
  );
  nav.ariaLabel = "Pages";
  nav.hidden = pages < 2;
  return nav;
}

function showPage(next: Shown): void {
  const { page, place, recording, visit } = next;
  if (page.summary.id !== shown?.page.summary.id) closeFork();
  const reasons = withheldReasons(page.turns);
  draw([
    [[page.summary, place.everyBranch, recording, next.mirror], () => banner(next)],
    [{ reasons }, () => withheldNote(reasons)],
    ...page.turns.map((turn) => turnBlock(turn, next)),
    [[page.page, page.pages], () => pager(page)],
  ]);
  markMatches(articles(), place.matches ?? []);
  if (visit !== shown?.visit) arrive(next);
  shown = next;
  const turnId = page.turnId ?? undefined;
  remember({ id: page.summary.id, everyBranch: place.everyBranch, turnId, page: place.page });
}

window.addEventListener("message", ({ data }: MessageEvent<ToWebview>) => {
  if (data.kind === "page") showPage(data);
  else if (data.kind === "draft") openFork(data.turnId, data.sections);
  else if (data.kind === "forked") forkAnswered(data.error);
  else {
    shown = undefined;
    closeFork();
    draw([[data, () => el("p", "notice", data.text)]]);
  }
});
window.addEventListener("keydown", (event) => {
  if (shown) step(event, shown);
});

send({ kind: "ready" });
