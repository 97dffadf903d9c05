// Answers each N.request file in ~/remote-control/<start time>/ with an N.response file.
// Every activation has its own folder, so a window that is closing cannot take a request.
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");

const operations = {
  command: (id, ...args) => vscode.commands.executeCommand(id, ...args),
  getSetting: (key) => vscode.workspace.getConfiguration().get(key),
  setSetting: (key, value) =>
    vscode.workspace.getConfiguration().update(key, value, vscode.ConfigurationTarget.Global),
  callApi: (id, method, ...args) => vscode.extensions.getExtension(id).exports[method](...args),
  isActive: (id) => vscode.extensions.getExtension(id)?.isActive ?? false,
  isTrusted: () => vscode.workspace.isTrusted,
};

function reviveUri(_key, value) {
  if (value?.$uri) return vscode.Uri.parse(value.$uri);
  return value?.$file ? vscode.Uri.file(value.$file) : value;
}

async function answer(file) {
  const { operation, args } = JSON.parse(fs.readFileSync(file, "utf8"), reviveUri);
  fs.unlinkSync(file);
  let response;
  try {
    response = JSON.stringify({ value: await operations[operation](...args) });
  } catch (error) {
    response = JSON.stringify({ error: String(error) });
  }
  fs.writeFileSync(`${file}.partial`, response);
  fs.renameSync(`${file}.partial`, file.replace(/request$/, "response"));
}

exports.activate = (context) => {
  const mailbox = path.join(os.homedir(), "remote-control", String(Date.now()));
  fs.mkdirSync(mailbox, { recursive: true, mode: 0o700 });
  const timer = setInterval(() => {
    for (const name of fs.readdirSync(mailbox)) {
      if (name.endsWith(".request")) void answer(path.join(mailbox, name));
    }
  }, 50);
  context.subscriptions.push({ dispose: () => clearInterval(timer) });
};
