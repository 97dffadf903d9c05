import * as vscode from "vscode";
import { refuse } from "../../memoryFiles";
import type { Turn } from "../../protocol.generated";
import { LedgerError } from "../../sidecar/error";
import type { Ledger } from "../../sidecar/ledger";
import type { Comparison } from "../../views/replayMessages";
import type { TurnTarget } from "../pick";

const SCHEME = "chatledger-compare";
/** package.json gives files with this suffix a language whose lines wrap. */
const SUFFIX = ".chat-text";

export interface CompareTarget extends TurnTarget {
  what: Comparison;
}

/** One side of a comparison. The editor writes it to disk, so it holds no text of a chat. */
interface Side extends CompareTarget {
  side: "original" | "edited";
}

/** Shows an original against its edit in the diff editor. */
export async function compare(ledger: Ledger, { id, turnId, what }: CompareTarget): Promise<void> {
  const turn = await readTurn(ledger, id, turnId);
  if ((what === "prompts" || what === "answers") && !turn.replaces) return;
  await vscode.commands.executeCommand(
    "vscode.diff",
    uriOf({ id, turnId, what, side: "original" }),
    uriOf({ id, turnId, what, side: "edited" }),
    `Turn ${turn.number} ${tabName(what)}`,
  );
}

/** Reads each side from the ledger when the editor asks, so a tab still works after a reload. */
export function serveComparisons(ledger: Ledger): vscode.Disposable {
  async function readFile(uri: vscode.Uri): Promise<Uint8Array> {
    if (!uri.path.endsWith(SUFFIX)) throw vscode.FileSystemError.FileNotFound(uri);
    try {
      return new TextEncoder().encode((await textOf(ledger, JSON.parse(uri.query) as Side)) ?? "");
    } catch (error) {
      const gone = error instanceof LedgerError && error.code === "not-found";
      throw gone ? vscode.FileSystemError.FileNotFound(uri) : error;
    }
  }

  const files: vscode.FileSystemProvider = {
    readFile,
    stat: async (uri) => {
      const size = (await readFile(uri)).length;
      return { type: vscode.FileType.File, ctime: 0, mtime: 0, size };
    },
    onDidChangeFile: new vscode.EventEmitter<vscode.FileChangeEvent[]>().event,
    watch: () => vscode.Disposable.from(),
    readDirectory: () => [],
    writeFile: refuse,
    createDirectory: refuse,
    delete: refuse,
    rename: refuse,
  };
  return vscode.workspace.registerFileSystemProvider(SCHEME, files, { isReadonly: true });
}

function uriOf(side: Side): vscode.Uri {
  const path = `/${side.side}${SUFFIX}`;
  return vscode.Uri.from({ scheme: SCHEME, path, query: JSON.stringify(side) });
}

function tabName(what: Comparison): string {
  if (typeof what === "number") return `section ${what + 1}: original ↔ edited`;
  return what === "sent" ? "prompt: typed ↔ sent" : `${what}: earlier ↔ later`;
}

async function readTurn(ledger: Ledger, id: string, turnId?: string | null): Promise<Turn> {
  const [found] = turnId ? (await ledger.request("page", { id, turnId, limit: 1 })).turns : [];
  if (found) return found;
  throw new LedgerError({ code: "not-found", message: "That turn is not in the ledger." });
}

async function textOf(
  ledger: Ledger,
  { id, turnId, what, side }: Side,
): Promise<string | null | undefined> {
  const turn = await readTurn(ledger, id, turnId);
  const original = side === "original";
  if (typeof what === "number") {
    return turn.sections?.[what]?.[original ? "originalText" : "editedText"];
  }
  if (what === "sent") return original ? turn.prompt : turn.editedPrompt;
  const version = original ? await readTurn(ledger, id, turn.replaces) : turn;
  return what === "prompts" ? (version.editedPrompt ?? version.prompt) : answerOf(version);
}

/** What a sub-agent said is no part of the answer that the user got. */
function answerOf({ responses = [] }: Turn): string {
  return responses
    .filter(({ kind = "text", parentCallId }) => kind === "text" && !parentCallId)
    .map(({ text }) => text)
    .join("\n\n");
}
