// Says where the ledger is, and offers to move Chat Ledger to the side whose chats it cannot see.
import * as vscode from "vscode";
import type { Ledger } from "../sidecar/ledger";
import { plain } from "../wording";
import { openDoc } from "./openDoc";

const TO_REMOTE = "Run on the Remote Side...";
const TO_CLIENT = "Run on My Computer...";
const LEARN_MORE = "Learn More";

export async function showLocation(
  context: vscode.ExtensionContext,
  ledger: Ledger,
): Promise<void> {
  const { machine, unseen, caveats } = ledger.facts.location;
  const { path } = ledger.status;
  const where = `The ledger is on ${machine}${path ? `, in ${path}` : ""}.`;
  const message = plain([where, ...caveats].join(" "));
  // A browser cannot run the sidecar, so moving to the client is no option there.
  const canMove = unseen === "client" && vscode.env.uiKind === vscode.UIKind.Desktop;
  const choice = await (unseen === "remote"
    ? vscode.window.showWarningMessage(message, TO_REMOTE, LEARN_MORE)
    : vscode.window.showInformationMessage(message, LEARN_MORE, ...(canMove ? [TO_CLIENT] : [])));
  if (choice === LEARN_MORE) await openDoc(context, "remote");
  if (choice === TO_REMOTE) await moveToRemote(context.extension.id);
  if (choice === TO_CLIENT) await moveToClient(context.extension.id);
}

async function moveToRemote(id: string): Promise<void> {
  if (id in sideOverrides()) {
    const detail = `Your setting remote.extensionKind keeps Chat Ledger on your own computer. This takes it out of that setting and reloads the window. What is stored stays where it is.`;
    if (await agree("Run Chat Ledger on the remote side?", detail, "Change and Reload")) {
      await overrideSide(id, undefined);
    }
    return;
  }
  const detail =
    "Choose the VSIX that was built for the remote machine's platform, and then reload the window. That machine gets a ledger of its own. What is stored on your computer stays there.";
  if (await agree("Install Chat Ledger on the remote side?", detail, "Choose VSIX...")) {
    await vscode.commands.executeCommand("workbench.extensions.action.installVSIX");
  }
}

async function moveToClient(id: string): Promise<void> {
  const detail =
    "In every remote window, Local chats then go into your computer's ledger, and the chats of Copilot and other agents are no longer stored. Chat Ledger has to be installed on your computer too. This changes the setting remote.extensionKind and reloads the window.";
  if (await agree("Run Chat Ledger on your own computer?", detail, "Change and Reload")) {
    await overrideSide(id, ["ui"]);
  }
}

function agree(question: string, detail: string, button: string): Thenable<string | undefined> {
  return vscode.window.showWarningMessage(question, { modal: true, detail }, button);
}

function sideOverrides(): object {
  const setting = vscode.workspace.getConfiguration("remote").inspect<object>("extensionKind");
  return setting?.globalValue ?? {};
}

async function overrideSide(id: string, kinds: string[] | undefined): Promise<void> {
  await vscode.workspace
    .getConfiguration("remote")
    .update("extensionKind", { ...sideOverrides(), [id]: kinds }, true);
  await vscode.commands.executeCommand("workbench.action.reloadWindow");
}
