// Redraws only what has changed, so that a live update keeps folds, focus and selection.

export type Block = [data: unknown, render: () => HTMLElement];

const root = document.querySelector("main") ?? document.body;

/** Elements by the data that they show. */
let drawn = new Map<string, HTMLElement>();

export function draw(blocks: Block[]): void {
  const previous = drawn;
  drawn = new Map(
    blocks.map(([data, render]) => {
      const key = JSON.stringify(data);
      return [key, previous.get(key) ?? render()];
    }),
  );
  let focus: HTMLElement | undefined;
  for (const [key, element] of previous) {
    if (drawn.has(key)) continue;
    const successor = [...drawn.values()].find(({ id }) => id && id === element.id);
    if (successor) keepFoldsOpen(element, successor);
    if (successor) keepMarkedStep(element, successor);
    if (element.contains(document.activeElement)) focus = successor;
    element.remove();
  }
  let place = root.firstElementChild;
  for (const element of drawn.values()) {
    if (element === place) place = place.nextElementSibling;
    else root.insertBefore(element, place);
  }
  if (document.hasFocus()) focus?.focus({ preventScroll: true });
}

function keepMarkedStep(old: HTMLElement, successor: HTMLElement): void {
  const rows = (turn: HTMLElement) => Array.from(turn.querySelectorAll("[data-step]"));
  const at = rows(old).findIndex((row) => row.ariaCurrent);
  rows(successor)[at]?.setAttribute("aria-current", "step");
}

/** A turn changes while it streams or when its hash arrives, perhaps under the reader's eyes. */
function keepFoldsOpen(old: HTMLElement, successor: HTMLElement): void {
  for (const className of new Set(
    Array.from(old.querySelectorAll("details"), (d) => d.className),
  )) {
    const folds = (turn: HTMLElement) =>
      turn.querySelectorAll<HTMLDetailsElement>(`details[class="${className}"]`);
    const before = folds(old);
    folds(successor).forEach((details, index) => (details.open = before[index]?.open ?? false));
  }
}
