// The sections of a turn's prompt: a bar by size, and each one's text.
import type { Section, Turn } from "../../src/protocol.generated";
import { count } from "../../src/wording";
import { code } from "../elements/code";
import { badge, button, type Child, el, fields, fold } from "../elements/dom";
import { send } from "../host";
import { withheld } from "./withheld";

export function sections({ id, sections: all = [] }: Turn): Child {
  if (!all.length) return null;
  const compare = (what: number) => () =>
    send({ kind: "run", command: "compare", turnId: id, what });
  return fold(
    "sections",
    [count(all.length, "prompt section"), bar(all)],
    ...all.map((item, position) => section(item, compare(position))),
  );
}

export function sectionName({ kind, label }: Section): Child[] {
  return [el("span", `swatch ${kind}-kind`), el("code", "", kind), label];
}

function characters({ editedText, originalText, withheld: missing }: Section): number {
  return editedText?.length ?? Math.max(originalText?.length ?? 0, missing?.size ?? 0);
}

/** By tokens where every section has a count, and else by characters. */
function bar(all: Section[]): Child {
  const sent = all.filter(
    (item) => !item.deleted && !item.earlierTurns && item.kind !== "metadata",
  );
  const unit = sent.every(({ tokenCount }) => tokenCount) ? "token" : "character";
  const sizeOf = (item: Section) => (unit === "token" ? (item.tokenCount ?? 0) : characters(item));
  const total = sent.reduce((sum, item) => sum + sizeOf(item), 0);
  if (!total) return null;
  const element = el(
    "span",
    "bar",
    ...sent.filter(sizeOf).map((item) => {
      const part = el("span", `${item.kind}-kind`);
      part.style.flexGrow = String(sizeOf(item));
      part.title = `${item.label ?? item.kind}: ${count(sizeOf(item), unit)}`;
      return part;
    }),
  );
  element.role = "img";
  element.ariaLabel = `${count(total, unit)} in all`;
  return element;
}

function section(item: Section, compare: () => void): HTMLElement {
  const edited = typeof item.editedText === "string";
  const size = item.tokenCount
    ? count(item.tokenCount, "token")
    : characters(item) > 0 && count(characters(item), "character");
  return fold(
    "section",
    [
      ...sectionName(item),
      size && el("span", "muted", size),
      edited && badge("Edited", "accent"),
      item.deleted && badge("Deleted before sending", "warning"),
    ],
    item.earlierTurns && el("p", "muted", "Stands for the turns before this one."),
    edited
      ? fields({ Original: code(item.originalText), Edited: code(item.editedText) || "Empty" })
      : code(item.originalText),
    edited && button("Compare original and edited", compare, "link"),
    withheld(item.withheld),
  );
}
