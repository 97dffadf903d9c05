// Which agents' chats are captured. The ledger keeps the answers, so they hold in every window.
import * as vscode from "vscode";
import type { Agent } from "../protocol.generated";
import { messageOf } from "../sidecar/error";
import type { Ledger } from "../sidecar/ledger";
import { listed, plain } from "../wording";
import { ensureOn } from "./consent";

const YES = "Store Them";
const CHOOSE = "Choose...";

export async function chooseAgents(ledger: Ledger): Promise<void> {
  if (!(await ensureOn(ledger))) return;
  const { agents = [] } = await ledger.request("status", {});
  const picked = await vscode.window.showQuickPick(
    agents.map((agent) => ({ label: agent.name, picked: agent.captured === true, agent })),
    {
      title: "Store new chats of these agents",
      placeHolder: "In trusted workspaces, from now on. What is stored stays",
      canPickMany: true,
      ignoreFocusOut: true,
    },
  );
  if (picked) await answer(ledger, agents, (each) => picked.some(({ agent }) => agent === each));
}

/** Asks once about the agents that the user's opt-in did not name. Only a yes captures them. */
export function askAboutNewAgents(ledger: Ledger): vscode.Disposable {
  const asked = new Set<string>();

  async function ask(agents: Agent[]): Promise<void> {
    // The no is recorded first, so that no other window asks, and a dismissal changes nothing.
    await answer(ledger, agents, () => false);
    const names = listed(agents.map(({ name }) => name));
    const choice = await vscode.window.showInformationMessage(
      `Chat Ledger can now store chats of ${names} too. Should it store the new ones in your trusted workspaces? Your privacy settings apply, and you can change this from the status bar.`,
      YES,
      CHOOSE,
      "No",
    );
    if (choice === CHOOSE) await chooseAgents(ledger);
    else if (choice) await answer(ledger, agents, () => choice === YES);
  }

  function check(): void {
    const { agents = [] } = ledger.status;
    const due = agents.filter(
      (each) => (each.captured ?? null) === null && !asked.has(each.source),
    );
    if (!due.length || !vscode.window.state.focused || !ledger.facts.current.workspaceTrusted)
      return;
    for (const { source } of due) asked.add(source);
    ask(due).catch((error: unknown) => {
      void vscode.window.showErrorMessage(`Chat Ledger: ${plain(messageOf(error))}`);
    });
  }

  // A window that gains the focus fetches its status, so it sees what another window has asked.
  return ledger.onDidChangeStatus(check);
}

async function answer(
  ledger: Ledger,
  agents: Agent[],
  wanted: (agent: Agent) => boolean,
): Promise<void> {
  const capture = Object.fromEntries(agents.map((agent) => [agent.source, wanted(agent)]));
  await ledger.request("chooseAgents", { capture });
}
