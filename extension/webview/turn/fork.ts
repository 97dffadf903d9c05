// The dialog in which the user edits or drops the sections of a prompt.
import type { Edit, Section } from "../../src/protocol.generated";
import { count } from "../../src/wording";
import { button, el, fold, preview } from "../elements/dom";
import { send } from "../host";
import { sectionName } from "./sections";
import { withheld } from "./withheld";

let current: { dialog: HTMLDialogElement; alert: HTMLElement; saving: boolean } | undefined;

export function openFork(turnId: string, sections: Section[]): void {
  closeFork();
  const editors = sections.map((item, position) => editor(item, position, sections.length));
  const edits = () => editors.flatMap((each) => each.edits());
  const save = (andSend: boolean) => () => {
    if (!current || current.saving) return;
    current.saving = true;
    send({ kind: "fork", turnId, edits: edits(), send: andSend });
  };
  const alert = el("p", "error");
  alert.role = "alert";
  const choices = el(
    "div",
    "row",
    button("Save and Send…", save(true), "primary"),
    button("Save", save(false)),
    button("Cancel", leave),
  );
  const keepEditing = button("Keep Editing", resume, "primary");
  const question = el(
    "div",
    "row",
    el("strong", "", "Discard your edits?"),
    keepEditing,
    button("Discard", () => dialog.close()),
  );
  question.role = "group";
  question.ariaLabel = "Discard your edits?";
  let focused: Element | null = null;

  function leave(): void {
    if (question.isConnected) resume();
    else if (!edits().length) dialog.close();
    else {
      focused = document.activeElement;
      choices.replaceWith(question);
      keepEditing.focus();
    }
  }

  function resume(): void {
    question.replaceWith(choices);
    if (focused instanceof HTMLElement) focused.focus();
  }

  const dialog = el(
    "dialog",
    "",
    el("h2", "", "Fork"),
    el(
      "p",
      "muted",
      `Edit or drop any of the ${count(sections.length, "section")}. The original chat stays as it is.`,
    ),
    el("div", "draft", ...editors.map(({ element }) => element)),
    alert,
    choices,
  );
  dialog.ariaLabel = "Fork";
  // The browser lets a page refuse only the first "cancel" event, so the key itself is handled.
  const onKey = (event: KeyboardEvent) => {
    if (event.key !== "Escape" || event.isComposing) return;
    event.preventDefault();
    leave();
  };
  document.addEventListener("keydown", onKey);
  dialog.addEventListener("close", () => {
    document.removeEventListener("keydown", onKey);
    dialog.remove();
  });
  current = { dialog, alert, saving: false };
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector<HTMLElement>("details[open] textarea")?.focus();
}

/** A fork that was refused keeps its dialog, and so the user's edits. */
export function forkAnswered(error?: string): void {
  if (!current || error === undefined) {
    closeFork();
    return;
  }
  current.saving = false;
  current.alert.textContent = error;
}

export function closeFork(): void {
  current?.dialog.close();
  current = undefined;
}

function editor(item: Section, position: number, total: number) {
  const name = item.label ?? `Section ${position + 1}`;
  const text = el("textarea", "");
  text.value = item.editedText ?? item.originalText ?? "";
  text.ariaLabel = name;
  // A textarea changes line ends, so this is what an untouched one holds.
  const untouched = text.value;

  const keep = el("input", "");
  keep.type = "checkbox";
  keep.checked = !item.deleted;
  keep.ariaLabel = `Send ${name}`;
  keep.title = "Send this section";

  let start = preview(untouched);
  const details = fold("", [...sectionName(item), start], text, withheld(item.withheld));
  details.open = position === total - 1;
  text.addEventListener("input", () => {
    keep.checked = true;
    const stale = start;
    start = preview(text.value);
    stale.replaceWith(start);
  });

  function edits(): Edit[] {
    const changed = text.value !== untouched;
    if (!changed && keep.checked === !item.deleted) return [];
    return [{ position, text: changed ? text.value : item.editedText, deleted: !keep.checked }];
  }
  return { element: el("div", "draft-section", keep, details), edits };
}
