// The tools with which the editor's chat reads past chats. The sidecar runs them and decides what they
// may read, and scripts/generate.py declares them in package.json.
import * as vscode from "vscode";
import type { Facts } from "./facts";
import { HISTORY_TOOLS } from "./protocol.generated";
import type { Ledger } from "./sidecar/ledger";

export function registerHistoryTools(ledger: Ledger): vscode.Disposable {
  const tools = HISTORY_TOOLS.map((name) =>
    vscode.lm.registerTool<Record<string, unknown>>(`chatledger_${name}`, {
      async invoke({ input }) {
        const { text } = await ledger.request("historyTool", { name, arguments: input });
        return new vscode.LanguageModelToolResult([new vscode.LanguageModelTextPart(text)]);
      },
    }),
  );
  return vscode.Disposable.from(...tools);
}

/** For the status bar and its menu. It is undefined while agents can read nothing. */
export function whatAgentsRead(facts: Facts): string | undefined {
  if (!facts.agentsMayRead) return undefined;
  const whose = facts.current.historyForAgents === "all" ? "every" : "this";
  return `Agents can read ${whose} workspace's chats`;
}
