const { randomUUID } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const vscode = require("vscode");
const script = require("./script");

const MODEL = {
  id: "scripted-1",
  name: "Scripted",
  family: "scripted",
  version: "1",
  maxInputTokens: 200000,
  maxOutputTokens: 4000,
  isUserSelectable: true,
  capabilities: { toolCalling: true, imageInput: true },
};

const textOf = (message) =>
  message.content
    .filter((part) => part instanceof vscode.LanguageModelTextPart)
    .map((part) => part.value)
    .join("");

/** Copilot wraps what the user typed in a tag, among its own instructions. */
function latestPrompt(messages) {
  const text = messages.map(textOf).join("\n");
  const tagged = [...text.matchAll(/<userRequest>(.*?)<\/userRequest>/gs)];
  return tagged.at(-1)?.[1] ?? textOf(messages.at(-1));
}

let replies = 0;
let repliedAt = 0;
/** Lets the answer to the latest DO_HOLD prompt go. */
let release = () => {};

async function respond(_model, messages, options, progress, token) {
  const say = (text) => progress.report(new vscode.LanguageModelTextPart(text));
  const prompt = latestPrompt(messages);
  const toolHasRun = messages
    .at(-1)
    .content.some((part) => part instanceof vscode.LanguageModelToolResultPart);
  const call = script.toolCall(prompt, vscode.workspace.workspaceFolders?.[0].uri.fsPath ?? "");

  if (call && options.tools?.length && !toolHasRun) {
    say("Let me check. ");
    progress.report(new vscode.LanguageModelToolCallPart(`call_${randomUUID()}`, ...call));
  } else if (prompt.includes("DO_FAIL")) {
    say("About to fail. ");
    throw new Error("Scripted failure");
  } else if (prompt.includes("DO_SLOW")) {
    for (let word = 0; word < 40 && !token.isCancellationRequested; word++) {
      say(`word${word} `);
      await sleep(500);
    }
  } else {
    if (prompt.includes("DO_HOLD")) await new Promise((resolve) => (release = resolve));
    await sleep(Number(/DO_WAIT (\d+)/.exec(prompt)?.[1] ?? 0));
    say(script.answer(prompt));
    // Copilot also asks for titles and the like, but offers tools only for a turn.
    if (!options.tools?.length) return;
    replies++;
    repliedAt = Date.now();
  }
}

/** Copilot Chat is disabled in a new profile. Opening "Manage Language Models" enables it. */
async function openChat(modelSelector = { vendor: "scripted", id: MODEL.id }) {
  const copilot = () => vscode.extensions.getExtension("GitHub.copilot-chat");
  if (!copilot()) {
    await vscode.commands.executeCommand("workbench.action.chat.manage");
    await vscode.commands.executeCommand("workbench.action.closeActiveEditor");
  }
  while (!copilot()?.isActive) await sleep(100);
  while (!(await vscode.lm.selectChatModels(modelSelector)).length) await sleep(100);
  await vscode.commands.executeCommand("workbench.action.chat.open", {
    mode: "agent",
    modelSelector,
  });
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.lm.registerLanguageModelChatProvider("scripted", {
      provideLanguageModelChatInformation: () => [MODEL],
      provideLanguageModelChatResponse: respond,
      provideTokenCount: async (_model, text) =>
        Math.ceil((typeof text === "string" ? text : textOf(text)).length / 4),
    }),
    vscode.lm.registerTool("lookup", {
      invoke: ({ input }) =>
        new vscode.LanguageModelToolResult([
          new vscode.LanguageModelTextPart(script.lookUp(input.key)),
        ]),
    }),
    vscode.commands.registerCommand("scriptedModel.openChat", openChat),
    vscode.commands.registerCommand("scriptedModel.release", () => release()),
  );
  if (vscode.workspace.getConfiguration("scriptedModel").get("openChatOnStartup")) void openChat();
  return { replies: () => replies, repliedAt: () => repliedAt };
};
