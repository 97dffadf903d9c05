// Takes the reader to a turn: after a search or a link, and by keyboard.
import type { Place, Shown } from "../src/views/replayMessages";
import { send } from "./host";
import { reveal } from "./matches";

export const articles = () => Array.from(document.querySelectorAll("article"));

export function arrive({ page, place }: Shown): void {
  document.querySelector("[aria-current=step]")?.removeAttribute("aria-current");
  const wanted = place.page === undefined ? page.turnId : null;
  const article = place.edge
    ? articles().at(place.edge === "first" ? 0 : -1)
    : articles().find(({ id }) => id === wanted);
  if (!article) {
    window.scrollTo(0, 0);
    return;
  }
  moveTo(article);
  if (place.snippet) reveal(article, place.snippet);
  if (place.edit) revealEdit(article, place.edit);
}

/** An edit that was logged twice has one row, so another row of the same file may stand for it. */
function revealEdit(article: HTMLElement, { step, file }: NonNullable<Place["edit"]>): void {
  const rows = Array.from(article.querySelectorAll<HTMLElement>("[data-step]"));
  const ofFile = rows.filter(({ dataset }) => dataset.file === file);
  const row =
    ofFile.findLast(({ dataset }) => Number(dataset.step) <= step) ??
    ofFile[0] ??
    rows.find(({ dataset }) => Number(dataset.step) === step);
  if (!row) return;
  row.ariaCurrent = "step";
  for (let part: Element | null = row; part; part = part.parentElement) {
    if (part instanceof HTMLDetailsElement) part.open = true;
  }
  row.querySelector("summary")?.focus({ preventScroll: true });
  row.scrollIntoView({ block: row.offsetHeight < window.innerHeight ? "center" : "start" });
}

/** J and K go to the next and the previous turn, across pages too. */
export function step(event: KeyboardEvent, { page }: Shown): void {
  const by = { j: 1, k: -1 }[event.key.toLowerCase()];
  if (!by || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  const all = articles();
  const at = all.findIndex((article) => article.contains(document.activeElement));
  const next = at < 0 ? all.find((each) => each.getBoundingClientRect().bottom > 0) : all[at + by];
  const beyond = page.page + by;
  if (next) moveTo(next);
  else if (beyond >= 0 && beyond < page.pages) {
    send({ kind: "go", to: { page: beyond, edge: by > 0 ? "first" : "last" } });
  }
}

function moveTo(article: HTMLElement): void {
  article.focus({ preventScroll: true });
  const fits = article.offsetHeight < window.innerHeight;
  article.scrollIntoView({ block: fits ? "nearest" : "start" });
}
