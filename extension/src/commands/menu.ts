import * as vscode from "vscode";
import type { ChatOnScreen } from "../chatOnScreen";
import { whatAgentsRead } from "../historyTools";
import type { Summary } from "../protocol.generated";
import type { Ledger } from "../sidecar/ledger";
import { headline } from "../views/statusBar";
import { count, plain, storedTurns, title } from "../wording";
import { showProblems, unreadable } from "./upkeep/problems";

/**
 * The settings editor hides an advanced setting unless the query names it, and lists it last unless
 * it is the best match. The other settings match this query by their `keywords` in package.json.
 */
const SETTINGS = "@id:chatledger.* chatledger.enabled";

interface Entry extends vscode.QuickPickItem {
  run?: () => unknown;
}

export async function showMenu(ledger: Ledger, onScreen: ChatOnScreen): Promise<void> {
  const current = await onScreen.find();
  const { state, fault, conversation, health, agents = [] } = ledger.status;
  const problems = unreadable(ledger.status);
  const enabled = ledger.switchedOn;
  const { workspaceTrusted, allowUntrusted } = ledger.facts.current;
  const { machine, unseen } = ledger.facts.location;
  const entries: Entry[] = [];
  const add = (label: string, command: string, argument?: string, description?: string) =>
    entries.push({
      label,
      description,
      run: () => vscode.commands.executeCommand(command, argument),
    });
  const separate = () => entries.push({ label: "", kind: vscode.QuickPickItemKind.Separator });

  if (!enabled) add("$(database) Persist chat history (SQLite)", "chatledger.toggle");
  if (state === "untrusted")
    add("$(shield) Store Chats of This Workspace...", "chatledger.allowWorkspace");
  if (state === "excluded")
    add(
      "$(eye-closed) Excluded Folders",
      "workbench.action.openSettings",
      "chatledger.excludeFolders",
    );
  if (fault?.code === "corrupt") add("$(tools) Reset the Ledger...", "chatledger.reset");
  if (state === "unavailable") add("$(debug-restart) Retry", "chatledger.restart");
  if (enabled && unseen === "remote")
    add("$(warning) Copilot's Chats Are Not Stored Here...", "chatledger.showLocation");
  if (problems.length) {
    entries.push({
      label: `$(warning) Show ${count(problems.length, "Problem")} in Chat Files`,
      run: () => showProblems(problems),
    });
  }
  separate();
  if (state === "on") {
    const stored = current && `${title(current)} (${storedTurns(current)})`;
    const about = stored === null ? "Nothing of it is stored" : stored;
    add("$(comment-discussion) Replay Current Chat", "chatledger.replayCurrent", undefined, about);
    add("$(save) Save Chat Now", "chatledger.saveNow");
  }
  if (conversation && conversation.id !== current?.id) {
    add("$(history) Replay Latest", "chatledger.replay", conversation.id, title(conversation));
  } else if (conversation) {
    // The status holds the chat on screen, which need not be the workspace's latest.
    entries.push({
      label: "$(history) Replay Latest",
      run: () => replayLatest(ledger, conversation),
    });
  }
  if (ledger.facts.optedIn) {
    add("$(search) Search Chats...", "chatledger.search");
    if (vscode.window.activeTextEditor)
      add("$(git-commit) Chats That Changed This File", "chatledger.blameFile");
    add("$(list-tree) Show History", "chatledger.history.focus");
    add("$(graph) Show Usage", "chatledger.usage");
    add("$(export) Export...", "chatledger.export");
    if (state === "on") add("$(desktop-download) Import Existing Chats...", "chatledger.import");
    separate();
    add("$(trash) Delete Conversation...", "chatledger.delete");
    add("$(clear-all) Purge...", "chatledger.purge");
    separate();
  }
  if (health?.mirror) {
    const host = plain(health.mirror.target.host);
    if (health.mirror.fault) add("$(plug) Connect the Mirror Again...", "chatledger.connectMirror");
    add("$(cloud-upload) Push to the Mirror", "chatledger.pushToMirror", undefined, host);
    add("$(debug-disconnect) Disconnect the Mirror...", "chatledger.disconnectMirror");
    separate();
  }
  if (agents.length) {
    const chosen = `${agents.filter(({ captured }) => captured).length} of ${agents.length}`;
    add("$(checklist) Choose Agents to Capture...", "chatledger.chooseAgents", undefined, chosen);
  }
  if (ledger.facts.optedIn) {
    add(
      "$(hubot) History for Agents",
      "workbench.action.openSettings",
      "chatledger.historyForAgents",
      whatAgentsRead(ledger.facts) ?? "Off",
    );
  }
  if (enabled && !workspaceTrusted && allowUntrusted) {
    add("$(shield) Stop Storing Chats of This Workspace", "chatledger.revokeWorkspace");
  }
  if (enabled) {
    entries.push({
      label: "$(circle-slash) Turn Off",
      description: "What is stored stays",
      run: () => ledger.facts.setEnabled(false),
    });
  }
  if (vscode.env.remoteName)
    add(
      "$(remote) Where Is the Ledger?",
      "chatledger.showLocation",
      undefined,
      `On ${plain(machine)}`,
    );
  add("$(gear) Settings", "workbench.action.openSettings", SETTINGS);
  if (fault) add("$(copy) Copy Diagnostics", "chatledger.copyDiagnostics");
  if (ledger.log) add("$(output) Show Log", "chatledger.showLog");

  const entry = await vscode.window.showQuickPick(entries, {
    title: "Chat Ledger",
    placeHolder: headline(ledger.status),
  });
  await entry?.run?.();
}

async function replayLatest(ledger: Ledger, { workspace }: Summary): Promise<void> {
  const [latest] = (await ledger.request("list", { workspace, limit: 1 })).conversations;
  await vscode.commands.executeCommand("chatledger.replay", latest?.id);
}
