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

type Reply = Pick<Answer, "response" | "state" | "error">;

export async function sendFork(ledger: Ledger, { id, turnId }: TurnTarget): Promise<void> {
  if (!(await ensureOn(ledger))) return;
  const { messages } = await ledger.request("payload", { id, turnId });
  if (!messages) throw new Error("Part of this fork is withheld. Edit it, and drop that section.");
  const model = await chooseModel(messages);
  if (!model) return;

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
  await ledger.request("answerFork", {
    id,
    turnId,
    messages: sent,
    model: `${model.vendor}/${model.id}`,
    ...reply,
  });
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
    if (error instanceof vscode.LanguageModelError && NOT_SENT.includes(error.code)) throw error;
    if (!cancel.isCancellationRequested) {
      return { response, state: "failed", error: messageOf(error) };
    }
  }
  return { response, state: cancel.isCancellationRequested ? "cancelled" : "done" };
}
