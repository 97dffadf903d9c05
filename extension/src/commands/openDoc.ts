import * as vscode from "vscode";

/** Shows a page of docs/, which build.mjs puts into the VSIX. */
export async function openDoc(
  context: vscode.ExtensionContext,
  page: "privacy" | "remote",
): Promise<void> {
  const file = vscode.Uri.joinPath(context.extensionUri, "dist", "docs", `${page}.md`);
  await vscode.commands.executeCommand("markdown.showPreview", file);
}
