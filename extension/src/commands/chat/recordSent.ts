import * as vscode from "vscode";

const DEBUG_LOG = "github.copilot.chat.agentDebugLog.fileLogging.enabled";

const EXPLANATION = [
  "VS Code's chat files lack the system prompt, the tool definitions and the request options. Copilot's debug log has them, and Chat Ledger adds them to each turn while that log is on.",
  "The log is Copilot's own. It holds raw file content, tool output and any secrets in them, unmasked, in VS Code's workspace storage. Chat Ledger's privacy settings and purge cover what it copies, but not the log.",
].join("\n\n");

export async function recordSent(): Promise<void> {
  const settings = vscode.workspace.getConfiguration();
  const setting = settings.inspect(DEBUG_LOG);
  if (setting?.defaultValue === undefined) {
    throw new Error("This editor has no Copilot debug log. Is Copilot Chat enabled?");
  }
  const on = settings.get(DEBUG_LOG) === true;
  const agreed = await vscode.window.showWarningMessage(
    on ? "Copilot's debug log is on. Turn it off?" : "Turn on Copilot's debug log?",
    { modal: true, detail: EXPLANATION },
    on ? "Turn Off" : "Turn On",
  );
  if (!agreed) return;
  await settings.update(DEBUG_LOG, !on, vscode.ConfigurationTarget.Global);
  if (vscode.workspace.getConfiguration().get(DEBUG_LOG) === on) {
    throw new Error(`This workspace's settings override ${DEBUG_LOG}.`);
  }
  void offerReload(on ? "off" : "on");
}

async function offerReload(state: string): Promise<void> {
  const message = `Copilot's debug log is ${state} once the window reloads.`;
  if (await vscode.window.showInformationMessage(message, "Reload Window")) {
    await vscode.commands.executeCommand("workbench.action.reloadWindow");
  }
}
