import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { windowChatFolder } from "./chatFolders";
import type { ConfigureParams } from "./protocol.generated";

const OPTED_IN = "optedIn";
const ALLOW_UNTRUSTED = "allowUntrusted";

/** What this window knows about consent. The sidecar decides what follows from it. */
export class Facts implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly listeners: vscode.Disposable;
  private seen: Required<ConfigureParams>;

  constructor(private readonly context: vscode.ExtensionContext) {
    this.seen = this.read(Date.now());
    this.rememberOptIn();
    const update = () => this.update();
    this.listeners = vscode.Disposable.from(
      this.changed,
      vscode.workspace.onDidChangeConfiguration(update),
      vscode.workspace.onDidGrantWorkspaceTrust(update),
      vscode.workspace.onDidChangeWorkspaceFolders(update),
    );
  }

  /** The same object until a fact changes. */
  get current(): Readonly<Required<ConfigureParams>> {
    return this.seen;
  }

  /** The setting is on or once was. Until then, no process may start. */
  get optedIn(): boolean {
    return this.seen.enabled || this.context.globalState.get(OPTED_IN, false);
  }

  async setEnabled(enabled: boolean): Promise<void> {
    await vscode.workspace
      .getConfiguration("chatledger")
      .update("enabled", enabled, vscode.ConfigurationTarget.Global);
    this.update();
  }

  async setAllowUntrusted(allow: boolean): Promise<void> {
    await this.context.workspaceState.update(ALLOW_UNTRUSTED, allow);
    this.update();
  }

  dispose(): void {
    this.listeners.dispose();
  }

  private update(): void {
    const facts = this.read(this.seen.since);
    if (isDeepStrictEqual(facts, this.seen)) return;
    this.seen = { ...facts, since: Date.now() };
    this.rememberOptIn();
    this.changed.fire();
  }

  private rememberOptIn(): void {
    const { globalState } = this.context;
    if (this.seen.enabled && !globalState.get(OPTED_IN)) void globalState.update(OPTED_IN, true);
  }

  private read(since: number | null): Required<ConfigureParams> {
    // settings.json can hold anything, and "false" in quotes must not count as consent.
    const settings = vscode.workspace.getConfiguration("chatledger");
    return {
      enabled: settings.get("enabled") === true,
      storeAttachments: settings.get("storeAttachments") === true,
      storeToolOutput: settings.get("storeToolOutput") === true,
      maskSecrets: settings.get("maskSecrets") !== false,
      workspaceTrusted: vscode.workspace.isTrusted,
      allowUntrusted: this.context.workspaceState.get(ALLOW_UNTRUSTED, false),
      workspace: workspacePath(),
      workspaceFolders: vscode.workspace.workspaceFolders?.map(({ uri }) => spell(uri)) ?? [],
      excludeFolders: [settings.get("excludeFolders")].flat().filter(isFolder),
      chatFolder: windowChatFolder(this.context),
      since,
    };
  }
}

function workspacePath(): string | null {
  const { workspaceFile, workspaceFolders } = vscode.workspace;
  const uri =
    workspaceFile && workspaceFile.scheme !== "untitled"
      ? workspaceFile
      : workspaceFolders?.[0]?.uri;
  return uri ? spell(uri) : null;
}

function isFolder(value: unknown): value is string {
  return typeof value === "string" && value !== "";
}

function spell(uri: vscode.Uri): string {
  return uri.scheme === "file" ? uri.fsPath : uri.toString(true);
}
