// From a line or a file to the step of the chat that wrote it. The sidecar does the matching.
import * as vscode from "vscode";
import type { Author } from "../../protocol.generated";
import type { Ledger } from "../../sidecar/ledger";
import type { ReplayPanel } from "../../views/replayPanel";
import { count, folderName, sourceName, time, title } from "../../wording";
import { STAY_OPEN } from "../pick";

let lastCount: vscode.Disposable | undefined;

/** Asks about the selection or the cursor's line, as the buffer has it now. */
export async function whichChatWrote(ledger: Ledger, replay: ReplayPanel): Promise<void> {
  lastCount?.dispose();
  const editor = vscode.window.activeTextEditor;
  if (!editor) {
    tell("Put the cursor on a line of a file first.");
    return;
  }
  const { start, end } = editor.selection;
  // A selection of whole lines ends at the start of the next one.
  const endsBefore = end.character === 0 && end.line > start.line;
  const { authors, summary } = await ledger.request("blame", {
    file: pathOf(editor.document.uri),
    text: editor.document.getText(),
    firstLine: start.line + 1,
    lastLine: endsBefore ? end.line : end.line + 1,
  });
  if (!authors.length) {
    tell(summary);
    return;
  }
  if (authors.length === 1)
    lastCount = vscode.window.setStatusBarMessage(`Chat Ledger: ${summary}`, 10_000);
  const author =
    authors.length === 1 ? authors[0] : await choose(authors, "Which chat wrote this?", summary);
  if (author) replay.showEdit(author);
}

/** A context menu passes its file. From the palette, it is the active editor's. */
export async function chatsThatChanged(
  ledger: Ledger,
  replay: ReplayPanel,
  target: unknown,
): Promise<void> {
  const uri = target instanceof vscode.Uri ? target : vscode.window.activeTextEditor?.document.uri;
  if (!uri) {
    tell("Open a file first.");
    return;
  }
  const open = vscode.workspace.textDocuments.find((each) => String(each.uri) === String(uri));
  // The sidecar may run on another machine than the file, so the editor reads it. A binary file fails.
  const document = open ?? (await vscode.workspace.openTextDocument(uri).then(undefined, () => {}));
  const text = document?.getText() ?? "";
  const { authors, summary } = await ledger.request("blame", {
    file: pathOf(uri),
    text,
    all: true,
  });
  const name = folderName(uri.path);
  if (!authors.length) {
    tell(`No stored chat changed ${name}.`);
    return;
  }
  const author = await choose(authors, `Chats that changed ${name}`, summary);
  if (author) replay.showEdit(author);
}

function pathOf(uri: vscode.Uri): string {
  return uri.scheme === "file" ? uri.fsPath : uri.path;
}

async function choose(
  authors: Author[],
  heading: string,
  summary: string,
): Promise<Author | undefined> {
  const rows = authors.map((author) => ({
    author,
    label: title(author),
    description: author.lines ? count(author.lines, "line") : "no matching line",
    detail: [
      `Turn ${author.number}`,
      sourceName(author.source),
      author.askedAt !== null && time(author.askedAt),
    ]
      .filter(Boolean)
      .join(" · "),
  }));
  const options = { ...STAY_OPEN, title: heading, placeHolder: summary, matchOnDetail: true };
  return (await vscode.window.showQuickPick(rows, options))?.author;
}

function tell(message: string): void {
  void vscode.window.showInformationMessage(message);
}
