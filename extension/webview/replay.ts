import type { Turn } from "../src/protocol.generated";
import type { FromWebview, Page, ToWebview } from "../src/views/replayMessages";
import { count, storedTurns, time, title } from "../src/wording";
import { badge, button, el, fields, fold } from "./dom";
import { renderTurn } from "./turn";

const editor = acquireVsCodeApi();
const send = (message: FromWebview) => editor.postMessage(message);

/** Elements by the data that they show. An unchanged one keeps its folds, focus and selection. */
let drawn = new Map<string, HTMLElement>();
let shownPage = "";

type Block = [data: unknown, render: () => HTMLElement];

function draw(blocks: Block[]): void {
  const previous = drawn;
  drawn = new Map(
    blocks.map(([data, render]) => {
      const key = JSON.stringify(data);
      return [key, previous.get(key) ?? render()];
    }),
  );
  for (const [key, element] of previous) {
    if (drawn.has(key)) continue;
    keepFoldsOpen(
      element,
      [...drawn.values()].find(({ id }) => id && id === element.id),
    );
    element.remove();
  }
  let place = document.body.firstElementChild;
  for (const element of drawn.values()) {
    if (element === place) place = place.nextElementSibling;
    else document.body.insertBefore(element, place);
  }
}

/** A turn changes while it streams or when its hash arrives, perhaps under the reader's eyes. */
function keepFoldsOpen(old: HTMLElement, successor: HTMLElement | undefined): void {
  for (const className of new Set(
    Array.from(old.querySelectorAll("details"), (d) => d.className),
  )) {
    const folds = (turn?: HTMLElement) =>
      turn?.querySelectorAll<HTMLDetailsElement>(`details[class="${className}"]`);
    folds(successor)?.forEach(
      (details, index) => (details.open = folds(old)?.[index]?.open ?? false),
    );
  }
}

function banner({ conversation: { summary }, recording }: Page): HTMLElement {
  return el(
    "header",
    "banner",
    el(
      "div",
      "row",
      el("h1", "", title(summary)),
      button("Export", () => send("export")),
      button("Delete", () => send("delete")),
    ),
    fold(
      "overview",
      [
        badge("Persisted", "good"),
        summary.pinned && badge("Pinned", "accent"),
        !recording && badge("New turns are not being stored", "warning"),
        `${storedTurns(summary)} · ${count(summary.toolCalls, "tool call")}`,
      ],
      fields({
        Workspace: summary.workspace,
        Started: time(summary.startedAt),
        Updated: time(summary.updatedAt),
        Source: summary.source,
        "Session id": summary.sessionId,
        "Conversation id": summary.id,
      }),
    ),
  );
}

function turnBlock(turn: Turn, _index: number, turns: Turn[]): Block {
  const earlier = turns.find(({ id }) => id === turn.replaces);
  const later = turns.find(({ replaces }) => replaces === turn.id);
  const siblings = {
    earlier: earlier && { id: earlier.id },
    later: later && { id: later.id, change: later.change },
  };
  const onDelete = () => send({ turnId: turn.id, number: turn.number });
  return [[turn, siblings], () => renderTurn(turn, siblings, onDelete)];
}

function pager({ number, conversation }: Page): HTMLElement {
  const previous = button("Earlier turns", () => send("previous"));
  const next = button("Later turns", () => send("next"));
  previous.disabled = number === 1;
  next.disabled = !conversation.next;
  const nav = el("nav", "", previous, el("span", "muted", `Page ${number}`), next);
  nav.hidden = previous.disabled && next.disabled;
  return nav;
}

function showPage(page: Page): void {
  const { summary, turns, next } = page.conversation;
  draw([
    [[summary, page.recording], () => banner(page)],
    ...turns.map(turnBlock),
    [[page.number, next], () => pager(page)],
  ]);
  const identity = `${summary.id} ${page.number}`;
  if (identity !== shownPage) window.scrollTo(0, 0);
  shownPage = identity;
}

window.addEventListener("message", ({ data }: MessageEvent<ToWebview>) => {
  if (data.kind === "page") showPage(data);
  else draw([[data, () => el("p", "notice", data.text)]]);
});

send("ready");
