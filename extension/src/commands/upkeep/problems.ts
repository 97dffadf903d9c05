import * as path from "node:path";
import * as vscode from "vscode";
import type { Problem } from "../../protocol.generated";
import type { LedgerStatus } from "../../sidecar/ledger";
import { plain } from "../../wording";
import { STAY_OPEN } from "../pick";

export function place({ file, line }: Problem): string {
  return plain(path.basename(file)) + (line ? `:${line}` : "");
}

/** This window's problems, then those in the files of other workspaces. */
export function unreadable({ problems = [], health }: LedgerStatus): Problem[] {
  const own = new Set(problems.map(({ file }) => file));
  return [...problems, ...(health?.unreadable ?? []).filter(({ file }) => !own.has(file))];
}

export async function showProblems(problems: Problem[]): Promise<void> {
  const picked = await vscode.window.showQuickPick(
    problems.map((problem) => ({
      label: place(problem),
      description: plain(path.dirname(problem.file)),
      detail: plain(problem.message),
      problem,
    })),
    { ...STAY_OPEN, title: "What could not be read", placeHolder: "Pick a file to open it" },
  );
  if (!picked) return;
  const line = Math.max((picked.problem.line ?? 1) - 1, 0);
  await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(picked.problem.file), {
    selection: new vscode.Range(line, 0, line, 0),
  });
}
