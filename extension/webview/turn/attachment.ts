import type { Attachment } from "../../src/protocol.generated";
import { code } from "../elements/code";
import { el, fields, fold } from "../elements/dom";
import { withheld } from "./withheld";

export function attachment(item: Attachment): HTMLElement {
  const lines = item.startLine ? `:${item.startLine}–${item.endLine ?? item.startLine}` : "";
  const summary = ["Attached", el("code", "", item.name + lines)];
  const content =
    item.kind === "image"
      ? item.content && "An image is stored. The JSON export holds it."
      : code(item.content);
  return fold(
    "attachment",
    summary,
    fields({ Kind: item.kind ?? "file", File: item.file, Type: item.mimeType, Content: content }),
    withheld(item.withheld),
  );
}
