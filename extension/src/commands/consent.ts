import * as vscode from "vscode";
import { IMPORT_OFFERED } from "../facts";
import { LedgerError } from "../sidecar/error";
import type { Ledger } from "../sidecar/ledger";
import { headline } from "../views/statusBar";
import { listed, plain } from "../wording";

const IMPORT = "Import Existing Chats";
const TURNED_OFF = "Chat Ledger is now off. New chats are not stored. Your history stays.";

export async function toggle(ledger: Ledger): Promise<void> {
  const on = !ledger.switchedOn;
  await ledger.facts.setEnabled(on);
  const { state } = await ledger.settle();
  // The command's title is the same both ways, so the user may have meant to turn it on.
  if (!on) offerToTurnOn(ledger, TURNED_OFF);
  else if (state === "untrusted") await allowWorkspace(ledger);
}

export async function allowWorkspace(ledger: Ledger): Promise<void> {
  const { state, fault } = await ledger.settle();
  if (state === "disabled") offerToTurnOn(ledger);
  if (state === "unavailable" && fault) throw new LedgerError(fault);
  if (state !== "untrusted") return;
  const agreed = await vscode.window.showWarningMessage(
    "Store chats of this untrusted workspace?",
    {
      modal: true,
      detail: `${whatIsStored(ledger)}\n\nThis covers this workspace alone, from now on, and does not make it trusted. You can take it back from the status bar.`,
    },
    "Store Chats",
  );
  if (agreed) await ledger.facts.setAllowUntrusted(true);
}

/** Returns whether chats are being stored. If not, it first asks for consent or says why not. */
export async function ensureOn(ledger: Ledger): Promise<boolean> {
  if ((await ledger.settle()).state !== "on") await allowWorkspace(ledger);
  const status = await ledger.settle();
  if (status.state === "excluded") void vscode.window.showInformationMessage(headline(status));
  return status.state === "on";
}

export function offerToTurnOn(ledger: Ledger, message?: string): void {
  void vscode.window
    .showInformationMessage(
      message ??
        `Chat Ledger is off. Turn it on to keep your chats in a SQLite file on ${plain(ledger.facts.location.machine)}.`,
      "Turn On",
    )
    .then((agreed) => {
      // The offer may have waited while the setting was turned on some other way.
      if (agreed && !ledger.switchedOn) void vscode.commands.executeCommand("chatledger.toggle");
    });
}

/** Says what is stored whenever the setting is turned on, by the command or in the settings. */
export function announceConsent(state: vscode.Memento, ledger: Ledger): vscode.Disposable {
  let enabled = ledger.facts.current.enabled;
  let due = !state.get(IMPORT_OFFERED);

  async function announce(): Promise<void> {
    // Without a button, a notification is cut to one line.
    const offer = state.get(IMPORT_OFFERED) ? "OK" : IMPORT;
    await state.update(IMPORT_OFFERED, true);
    const agents = (ledger.status.agents ?? []).filter(({ captured }) => captured);
    const whose = agents.length
      ? ` In a trusted workspace that includes those of ${listed(agents.map(({ name }) => name))}.`
      : "";
    const message = `Chat Ledger is on for new chats.${whose} ${whatIsStored(ledger)}`;
    if ((await vscode.window.showInformationMessage(message, offer)) === IMPORT) {
      await vscode.commands.executeCommand("chatledger.import");
    }
  }

  return vscode.Disposable.from(
    ledger.facts.onDidChange(() => {
      // Every window sees the change, but the user made it in the focused one.
      if (ledger.facts.current.enabled && !enabled) due = vscode.window.state.focused;
      enabled = ledger.facts.current.enabled;
    }),
    ledger.onDidChangeStatus((status) => {
      if (!due || status.state !== "on") return;
      due = false;
      void announce();
    }),
  );
}

function whatIsStored(ledger: Ledger): string {
  const { storeAttachments, storeToolOutput, maskSecrets } = ledger.facts.current;
  const { machine, unseen, caveats } = ledger.facts.location;
  const tools = storeToolOutput ? "tool calls with their output" : "tool names";
  return [
    `Prompts, answers and ${tools} are stored on ${plain(machine)}, in ${plain(ledger.status.path ?? "the ledger")}.`,
    storeAttachments
      ? "So is the content of attached files."
      : "The content of attached files is not.",
    maskSecrets ? "Well-known secrets are masked." : "Secrets are not masked.",
    // If one side of a remote window cannot be read, a separate notice gives the caveats.
    ...(unseen ? [] : caveats),
  ].join(" ");
}
