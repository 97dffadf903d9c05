import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { Facts } from "../facts";
import { type ConfigureParams, type Fault, type Status, WRITES } from "../protocol.generated";
import {
  Connection,
  type Method,
  type Params,
  type RequestOptions,
  type Result,
} from "./connection";
import { isCancellation, LedgerError, messageOf } from "./error";
import { type Ending, refused } from "./launch";
import type { OnMark } from "./onMark";
import { showingProgress, tellOf } from "./progress";
import { whyNotStarted } from "./whyNotStarted";

/** The wait before each attempt to start. When all have failed, the ledger is unavailable. */
const BACKOFF_MS = [0, 250, 1_000, 2_000, 4_000];
/** A sidecar that ran this long before it died starts the backoff afresh. */
const STABLE_MS = 60_000;
/** While the setting is off, a sidecar started on demand waits this long for another request. */
const LINGER_MS = 10_000;

/** The sidecar's status, or what stands in for it while there is no sidecar to ask. */
export interface LedgerStatus extends Omit<Status, "state" | "path"> {
  state: Status["state"] | "starting";
  path?: string;
}

export function bareStatus(state: LedgerStatus["state"]): LedgerStatus {
  return { state, persisted: false, turns: 0 };
}

/** Keeps one configured sidecar running while there is a use for it, and none otherwise. */
export class Ledger {
  private readonly statusChanged = new vscode.EventEmitter<LedgerStatus>();
  private readonly contentChanged = new vscode.EventEmitter<void>();
  private readonly snapshotWanted = new vscode.EventEmitter<void>();
  readonly onDidWantSnapshot = this.snapshotWanted.event;
  readonly onDidChangeStatus = this.statusChanged.event;
  /** What is stored may have changed. */
  readonly onDidChangeContent = this.contentChanged.event;

  status = bareStatus("disabled");
  /** Created with the first sidecar, because a log channel writes a file to disk. */
  log?: vscode.LogOutputChannel;

  private running?: {
    connection: Connection;
    /** False while the ledger is being migrated, when the sidecar does not know the settings yet. */
    migrated?: boolean;
    facts?: ConfigureParams;
    configuredAt?: number;
  };
  /** Runs starts, configures and stops one at a time, each on the latest settings. */
  private queue = Promise.resolve();
  private failures = 0;
  private gaveUp?: Fault;
  private requests = 0;
  private linger?: NodeJS.Timeout;
  private closed = false;
  /** The setting is off, but no sidecar has recorded that yet. Until one does, consent lasts. */
  private mustTellOff = false;
  private readonly listeners: vscode.Disposable;

  constructor(
    private readonly extensionPath: string,
    readonly facts: Facts,
    private readonly onMark: OnMark,
  ) {
    const follow = () => {
      this.mustTellOff = !facts.current.enabled && onMark.exists;
      void this.settle();
    };
    let focused = vscode.window.state.focused;
    this.listeners = vscode.Disposable.from(
      facts.onDidChange(follow),
      // Another window or the CLI may have changed the ledger in the meantime.
      vscode.window.onDidChangeWindowState((window) => {
        if (window.focused && !focused) void this.refresh().catch(() => undefined);
        focused = window.focused;
      }),
    );
    follow();
  }

  /** True if this window's setting is on, and no other window has switched it off since. */
  get switchedOn(): boolean {
    return this.facts.current.enabled && this.status.state !== "disabled";
  }

  /** Resolves once the sidecar and the status reflect the present facts. */
  async settle(): Promise<LedgerStatus> {
    await this.enqueue(() => this.reconcile());
    return this.status;
  }

  async request<M extends Exclude<Method, "configure">>(
    method: M,
    params: Params<M>,
    options?: RequestOptions,
  ): Promise<Result<M>> {
    this.requests++;
    try {
      await this.settle();
      if (!this.running) {
        throw new LedgerError(
          this.gaveUp ?? { code: "not-permitted", message: "Chat Ledger is off." },
        );
      }
      return await this.running.connection.request(method, params, options);
    } finally {
      this.requests--;
      if (!this.facts.current.enabled) this.stopWhenIdle();
      // While the state is `on`, the sidecar announces changes itself.
      if (WRITES.has(method) && this.status.state !== "on") this.contentChanged.fire();
    }
  }

  async refresh(): Promise<void> {
    if (this.facts.current.enabled) await this.publishAnswer(this.request("status", {}));
    this.contentChanged.fire();
  }

  async restart(): Promise<LedgerStatus> {
    await this.enqueue(async () => {
      await this.stop();
      this.failures = 0;
      this.gaveUp = undefined;
    });
    const status = await this.settle();
    this.contentChanged.fire();
    return status;
  }

  async close(): Promise<void> {
    this.closed = true;
    this.listeners.dispose();
    clearTimeout(this.linger);
    await this.stop();
    this.log?.dispose();
  }

  private enqueue(step: () => Promise<void>): Promise<void> {
    const done = this.queue.then(step);
    this.queue = done.catch(() => undefined);
    return done;
  }

  private wanted(): boolean {
    const onDemand = this.facts.optedIn && (this.requests > 0 || this.linger !== undefined);
    return (
      !this.closed && !this.gaveUp && (this.facts.current.enabled || onDemand || this.mustTellOff)
    );
  }

  private async reconcile(): Promise<void> {
    while (this.running ? this.running.facts !== this.facts.current : this.wanted()) {
      await (this.running ? this.configure(this.running) : this.start());
    }
    if (this.wanted()) return;
    await this.stop();
    if (!this.facts.current.enabled) this.publish(bareStatus("disabled"));
    else if (this.gaveUp) this.publish({ ...bareStatus("unavailable"), fault: this.gaveUp });
  }

  private async start(): Promise<void> {
    if (this.facts.current.enabled) this.publish(bareStatus("starting"));
    await sleep(BACKOFF_MS[this.failures]);
    if (!this.wanted()) return;
    this.log ??= vscode.window.createOutputChannel("Chat Ledger", { log: true });
    let connection: Connection;
    try {
      connection = new Connection(
        this.extensionPath,
        this.log,
        (status) => {
          const running = this.running;
          if (running?.connection !== connection || !running.migrated) return;
          if (!this.facts.current.enabled) return;
          this.publish(status);
          this.contentChanged.fire();
        },
        () => this.snapshotWanted.fire(),
      );
    } catch (error) {
      this.countFailure(refused(error));
      return;
    }
    this.running = { connection };
    void connection.exited.then((ending) => this.onExit(connection, ending));
    await connection.start().catch((error: unknown) => this.discard(connection, messageOf(error)));
  }

  private async configure(running: NonNullable<Ledger["running"]>): Promise<void> {
    if (!running.migrated) return this.migrate(running);
    const facts = this.facts.current;
    try {
      await this.remember(facts, await running.connection.request("configure", facts));
      await this.publishAnswer(running.connection.request("status", {}));
      running.facts = facts;
      if (!running.configuredAt && this.status.state === "on") this.reread(running.connection);
      running.configuredAt ??= Date.now();
      if (facts.enabled) this.contentChanged.fire();
    } catch (error) {
      // A sidecar that did not take the new facts must not go on capturing under the old ones.
      await this.discard(running.connection, messageOf(error));
    }
  }

  /** `configure` would migrate an older ledger too, but with no progress and no way to cancel. */
  private async migrate(running: NonNullable<Ledger["running"]>): Promise<void> {
    try {
      await showingProgress((options) => running.connection.request("upgrade", {}, options));
    } catch (error) {
      // The status reports any other fault, once the sidecar is configured.
      if (isCancellation(error)) {
        this.gaveUp = { code: error.code, message: error.message };
        await this.stop();
      }
    }
    running.migrated = true;
  }

  /** The rest of an upgrade needs consent. Chats are captured meanwhile. */
  private reread(connection: Connection): void {
    showingProgress((options) => connection.request("upgrade", {}, options)).catch(
      (error: unknown) => {
        if (isCancellation(error)) tellOf(error);
        else this.log?.error(messageOf(error));
      },
    );
  }

  private async remember(told: ConfigureParams, { state, fault }: Status): Promise<void> {
    if (!told.enabled && told === this.facts.current) this.mustTellOff = false;
    try {
      if (told.enabled && state !== "disabled") await this.onMark.set();
      // After a fault the ledger may not have recorded the switch, so the mark stays for a retry.
      else if (!told.enabled && !fault) await this.onMark.clear();
    } catch (error) {
      this.log?.error(messageOf(error));
    }
  }

  private async discard(connection: Connection, cause: string): Promise<void> {
    this.log?.error(cause);
    connection.kill();
    this.onExit(connection, await connection.exited);
  }

  private onExit(connection: Connection, ending: Ending): void {
    if (this.running?.connection !== connection) return;
    if (Date.now() - (this.running.configuredAt ?? Infinity) > STABLE_MS) this.failures = 0;
    this.running = undefined;
    this.countFailure(ending);
    void this.settle();
  }

  private countFailure(ending: Ending): void {
    this.log?.error(`The sidecar stopped: ${ending.how}`);
    if (++this.failures < BACKOFF_MS.length) return;
    this.gaveUp = {
      code: "internal",
      message:
        whyNotStarted(this.extensionPath, ending) ??
        `The sidecar stopped ${this.failures} times in a row (${ending.how}).`,
    };
  }

  private async stop(): Promise<void> {
    const connection = this.running?.connection;
    this.running = undefined;
    await connection?.stop();
  }

  private stopWhenIdle(): void {
    clearTimeout(this.linger);
    this.linger = setTimeout(() => {
      this.linger = undefined;
      void this.settle();
    }, LINGER_MS);
  }

  /** A notification can overtake an answer, and then the answer may be the older of the two. */
  private async publishAnswer(answer: Promise<Status>): Promise<void> {
    const before = this.status;
    const status = await answer;
    if (this.status === before) this.publish(status);
  }

  private publish(status: LedgerStatus): void {
    this.status = status;
    this.statusChanged.fire(status);
  }
}
