import * as vscode from "vscode";
import type { MemoryFiles } from "../../memoryFiles";
import type { Turn } from "../../protocol.generated";
import type { Ledger } from "../../sidecar/ledger";
import type { Comparison } from "../../views/replayMessages";
import type { TurnTarget } from "../pick";

export interface CompareTarget extends TurnTarget {
  what: Comparison;
}

/** Shows an original against its edit in the diff editor. */
export async function compare(
  ledger: Ledger,
  files: MemoryFiles,
  { id, turnId, what }: CompareTarget,
): Promise<void> {
  const read = async (wanted: string) => {
    const [found] = (await ledger.request("page", { id, turnId: wanted, limit: 1 })).turns;
    if (!found) throw new Error("That turn is not in the ledger.");
    return found;
  };
  const show = async (name: string, original?: string | null, edited?: string | null) => {
    await vscode.commands.executeCommand(
      "vscode.diff",
      files.hold("original.txt", original ?? ""),
      files.hold("edited.txt", edited ?? ""),
      `Turn ${turn.number} ${name}`,
    );
  };

  const turn = await read(turnId);
  if (typeof what === "number") {
    const section = turn.sections?.[what];
    await show(
      `section ${what + 1}: original ↔ edited`,
      section?.originalText,
      section?.editedText,
    );
  } else if (what === "sent") {
    await show("prompt: typed ↔ sent", turn.prompt, turn.editedPrompt);
  } else if (turn.replaces) {
    const textOf = what === "prompts" ? promptOf : answerOf;
    await show(`${what}: earlier ↔ later`, textOf(await read(turn.replaces)), textOf(turn));
  }
}

function promptOf(turn: Turn): string {
  return turn.editedPrompt ?? turn.prompt;
}

/** What a sub-agent said is no part of the answer that the user got. */
function answerOf({ responses = [] }: Turn): string {
  return responses
    .filter(({ kind = "text", parentCallId }) => kind === "text" && !parentCallId)
    .map(({ text }) => text)
    .join("\n\n");
}
