// Notices and questions that are shown only once. `globalState` records which have been shown.
import * as vscode from "vscode";
import { openDoc } from "../commands/openDoc";
import { purgeSecrets } from "../commands/removal/purge";
import { messageOf } from "../sidecar/error";
import type { Ledger } from "../sidecar/ledger";
import { plain } from "../wording";

const TOLD_OF_HARNESS = "toldOfHarnessCapture";
const TOLD_OF_SECRETS = "toldOfUnmaskedSecrets";
const OFFERED_WHILE_CLOSED = "offeredCaptureWhileClosed";

const STORES_MORE =
  "Chat Ledger was upgraded, and stores more while it is on: Copilot's chats in worktrees and empty windows, its system prompts, its sub-agents' steps and your ! commands. Your privacy settings apply to all of it.";
const UNMASKED =
  "Some chats that Chat Ledger stored before the upgrade hold secrets that this version would mask.";
const WHILE_CLOSED =
  "Copilot and other agents go on working after a window closes. Should Chat Ledger store those turns too? Your consent for each trusted workspace that you open then lasts until you withdraw it.";

export function showOneTimeNotices(
  context: vscode.ExtensionContext,
  ledger: Ledger,
): vscode.Disposable {
  const { facts } = ledger;

  function once(key: string, show: () => unknown): void {
    if (context.globalState.get(key)) return;
    void context.globalState.update(key, true);
    show();
  }

  async function tellOfUpgrade(): Promise<void> {
    if (await vscode.window.showInformationMessage(STORES_MORE, "Read the Privacy Page")) {
      await openDoc(context, "privacy");
    }
  }

  async function offerWhileClosed(): Promise<void> {
    const choice = await vscode.window.showInformationMessage(WHILE_CLOSED, "Store Them", "No");
    if (choice === "Store Them") await facts.setCaptureWhileClosed(true);
  }

  async function offerPurge(): Promise<void> {
    if (!(await vscode.window.showWarningMessage(UNMASKED, "Purge Them..."))) return;
    await purgeSecrets(ledger).catch((error: unknown) =>
      vscode.window.showErrorMessage(`Chat Ledger: ${plain(messageOf(error))}`),
    );
  }

  function check(): void {
    // A new user learns what is stored by turning it on, and must never get the upgrade's notice.
    if (facts.optedIn && !facts.optedInEarlier) once(TOLD_OF_HARNESS, () => undefined);
    // Several windows may start together, but the user looks at one.
    if (!vscode.window.state.focused) return;
    if (facts.optedInEarlier) once(TOLD_OF_HARNESS, tellOfUpgrade);
    if (ledger.status.state !== "on") return;
    if (ledger.status.health?.notices.some(({ code }) => code === "unmasked-secrets")) {
      once(TOLD_OF_SECRETS, offerPurge);
    }
    const { machine, unseen } = facts.location;
    if (unseen) {
      once(`toldOfLocation.${machine}`, () =>
        vscode.commands.executeCommand("chatledger.showLocation"),
      );
    }
    const { workspaceTrusted, captureWhileClosed } = facts.current;
    if (workspaceTrusted && unseen !== "remote") {
      once(OFFERED_WHILE_CLOSED, () => captureWhileClosed || offerWhileClosed());
    }
  }

  check();
  return vscode.Disposable.from(
    facts.onDidChange(check),
    ledger.onDidChangeStatus(check),
    vscode.window.onDidChangeWindowState(check),
  );
}
