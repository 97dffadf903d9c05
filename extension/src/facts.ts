import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { windowChatFolder } from "./chatFolders";
import type { ConfigureParams } from "./protocol.generated";
import { locate, type Location } from "./remote/location";
import { surroundingsOf } from "./remote/surroundings";

const OPTED_IN = "optedIn";
/** Set with the first notice that says what is stored, and of which agents. */
export const IMPORT_OFFERED = "importOffered";
const ALLOW_UNTRUSTED = "allowUntrusted";

type Times = Pick<Required<ConfigureParams>, "since" | "enabledSince">;

/** What this window knows about consent. The sidecar decides what follows from it. */
export class Facts implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly listeners: vscode.Disposable;
  private seen: Required<ConfigureParams>;
  /** The user had opted in before this window opened. */
  readonly optedInEarlier: boolean;
  private readonly toldEarlier: boolean;

  constructor(private readonly context: vscode.ExtensionContext) {
    const now = Date.now();
    this.toldEarlier = context.globalState.get(IMPORT_OFFERED, false);
    this.seen = this.read({ since: now, enabledSince: now });
    this.optedInEarlier = context.globalState.get(OPTED_IN, false);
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

  /** The editor offers the history tools to its chat. */
  get agentsMayRead(): boolean {
    return this.seen.historyForAgents !== "off" && this.seen.workspaceTrusted && this.optedIn;
  }

  get location(): Location {
    return locate(surroundingsOf(this.context));
  }

  /** This is the editor's latest switch, even if the window's own setting had the value already. */
  async setEnabled(enabled: boolean): Promise<void> {
    const unchanged = enabled === this.seen.enabled;
    await setUserSetting("enabled", enabled);
    this.update(unchanged);
  }

  async setCaptureWhileClosed(capture: boolean): Promise<void> {
    await setUserSetting("captureWhileClosed", capture);
    this.update();
  }

  async setAllowUntrusted(allow: boolean): Promise<void> {
    await this.context.workspaceState.update(ALLOW_UNTRUSTED, allow);
    this.update();
  }

  dispose(): void {
    this.listeners.dispose();
  }

  private update(switchedAgain = false): void {
    const facts = this.read(this.seen);
    const switched = switchedAgain || facts.enabled !== this.seen.enabled;
    if (!switched && isDeepStrictEqual(facts, this.seen)) return;
    const now = Date.now();
    this.seen = { ...facts, since: now, enabledSince: switched ? now : facts.enabledSince };
    this.rememberOptIn();
    this.changed.fire();
  }

  private rememberOptIn(): void {
    const { globalState } = this.context;
    if (this.seen.enabled && !globalState.get(OPTED_IN)) void globalState.update(OPTED_IN, true);
  }

  private read({ since, enabledSince }: Times): Required<ConfigureParams> {
    // settings.json can hold anything, and "false" in quotes must not count as consent.
    const settings = vscode.workspace.getConfiguration("chatledger");
    const history = settings.get("historyForAgents");
    return {
      enabled: settings.get("enabled") === true,
      optedInEarlier: this.toldEarlier,
      captureWhileClosed: settings.get("captureWhileClosed") === true,
      storeAttachments: settings.get("storeAttachments") === true,
      storeToolOutput: settings.get("storeToolOutput") === true,
      storeFingerprints: settings.get("storeFingerprints") !== false,
      maskSecrets: settings.get("maskSecrets") !== false,
      historyForAgents: history === "workspace" || history === "all" ? history : "off",
      workspaceTrusted: vscode.workspace.isTrusted,
      allowUntrusted: this.context.workspaceState.get(ALLOW_UNTRUSTED, false),
      workspace: workspacePath(),
      workspaceFolders: vscode.workspace.workspaceFolders?.map(({ uri }) => spell(uri)) ?? [],
      excludeFolders: [settings.get("excludeFolders")].flat().filter(isFolder),
      chatFolder: windowChatFolder(this.context),
      since,
      enabledSince,
    };
  }
}

function setUserSetting(name: string, value: boolean): Thenable<void> {
  return vscode.workspace
    .getConfiguration("chatledger")
    .update(name, value, vscode.ConfigurationTarget.Global);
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
