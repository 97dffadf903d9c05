import * as vscode from "vscode";

/** Whether the editor is VS Code 1.`minor` or later. */
export function editorIsAtLeast(minor: number): boolean {
  const [ownMajor = 0, ownMinor = 0] = vscode.version.split(".").map((part) => parseInt(part));
  return ownMajor > 1 || ownMinor >= minor;
}
