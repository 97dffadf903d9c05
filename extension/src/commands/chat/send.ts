// The only place that calls a model, and only for a model that the user has just picked.
import * as vscode from "vscode";
import type { Answer, Message } from "../../protocol.generated";
import { messageOf } from "../../sidecar/error";
import type { Ledger } from "../../sidecar/ledger";
import { count, plain } from "../../wording";
import { ensureOn } from "../consent";
import { STAY_OPEN, type TurnTarget } from "../pick";

const JUSTIFICATION = "Chat Ledger sends a fork of a stored chat when you click Send.";
/** With these errors, nothing reached the model. */
const NOT_SENT = ["NoPermissions", "NotFound"];
const WITHHELD = "Part of this fork is withheld. Edit it, and drop that section.";

type Reply = Pick<Answer, "messages" | "response" | "state" | "error">;

/** The forks, by conversation, whose answer this window is waiting for. */
export const sending = new Set<string>();
const sendingEnded = new vscode.EventEmitter<void>();
export const onDidEndSending = sendingEnded.event;

export async function sendFork(ledger: Ledger, { id, turnId }: TurnTarget): Promise<void> {
  if (!(await ensureOn(ledger))) return;
  const { messages } = await ledger.request("payload", { id, turnId });
  if (!messages) throw new Error(WITHHELD);
  const model = await chooseModel(messages);
  if (!model || sending.has(id)) return;
  sending.add(id);
  try {
    await sendTo(model, ledger, { id, turnId });
  } finally {
    sending.delete(id);
    sendingEnded.fire();
  }
}

async function sendTo(
  model: vscode.LanguageModelChat,
  ledger: Ledger,
  target: TurnTarget,
): Promise<void> {
  const call = { id: target.id, model: `${model.vendor}/${model.id}` };
  // Storing the start first fixes the prompt against edits, and leaves a record if the window reloads.
  const { turnId, messages } = await ledger.request("answerFork", {
    ...call,
    turnId: target.turnId,
    state: "running",
    messages: [],
    response: "",
  });
  const options = {
    location: vscode.ProgressLocation.Notification,
    title: `Waiting for ${plain(model.name)}`,
    cancellable: true,
  };
  const sent = messages.map(({ role, content }): Message => ({
    role: role === "assistant" ? role : "user",
    content,
  }));
  const reply = await vscode.window.withProgress(options, (progress, cancel) =>
    ask(model, sent, progress, cancel),
  );
  await ledger.request("answerFork", { ...call, turnId, ...reply });
}

async function chooseModel(messages: Message[]): Promise<vscode.LanguageModelChat | undefined> {
  const models = await vscode.lm.selectChatModels();
  if (!models.length) {
    throw new Error("No language model is available. Sign in to one, or add one in the Chat view.");
  }
  const size = messages.reduce((sum, { content }) => sum + content.length, 0);
  const picked = await vscode.window.showQuickPick(
    models.map((model) => ({
      model,
      label: plain(model.name),
      description: plain(`${model.vendor}/${model.id}`),
    })),
    {
      ...STAY_OPEN,
      title: "Send the fork to",
      placeHolder: `${count(messages.length, "message")} (${count(size, "character")}) will go to the model's provider`,
      matchOnDescription: true,
    },
  );
  return picked?.model;
}

async function ask(
  model: vscode.LanguageModelChat,
  messages: Message[],
  progress: vscode.Progress<{ message: string }>,
  cancel: vscode.CancellationToken,
): Promise<Reply> {
  if (!messages.length) return { messages, response: "", state: "failed", error: WITHHELD };
  const request = messages.map(({ role, content }) =>
    role === "assistant"
      ? vscode.LanguageModelChatMessage.Assistant(content)
      : vscode.LanguageModelChatMessage.User(content),
  );
  let response = "";
  try {
    const { text } = await model.sendRequest(request, { justification: JUSTIFICATION }, cancel);
    for await (const piece of text) {
      response += piece;
      progress.report({ message: count(response.length, "character") });
      if (cancel.isCancellationRequested) break;
    }
  } catch (error) {
    if (error instanceof vscode.LanguageModelError && NOT_SENT.includes(error.code)) {
      return { messages: [], response, state: "failed", error: messageOf(error) };
    }
    if (!cancel.isCancellationRequested) {
      return { messages, response, state: "failed", error: messageOf(error) };
    }
  }
  return { messages, response, state: cancel.isCancellationRequested ? "cancelled" : "done" };
}
