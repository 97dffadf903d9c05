import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import {
  CancellationToken,
  CloseAction,
  ErrorAction,
  LanguageClient,
  LSPErrorCodes,
  ResponseError,
  WorkDoneProgress,
  type WorkDoneProgressReport,
} from "vscode-languageclient/node";
import {
  type Fault,
  PREFIX,
  type Requests,
  SNAPSHOT_WANTED,
  type Status,
  STATUS_CHANGED,
} from "../protocol.generated";
import { LedgerError } from "./error";
import { type Ending, launch } from "./launch";

const START_MS = 60_000;
const STOP_MS = 4_000;

export type Method = keyof Requests;
export type Params<M extends Method> = Requests[M]["params"];
export type Result<M extends Method> = Requests[M]["result"];

export interface RequestOptions {
  cancel?: vscode.CancellationToken;
  onProgress?: (report: Pick<WorkDoneProgressReport, "message" | "percentage">) => void;
}

/** At the log level Trace, the client would write whole messages, and so chats, to disk. */
const NO_TRACE = {
  logLevel: vscode.LogLevel.Off,
  onDidChangeLogLevel: new vscode.EventEmitter<vscode.LogLevel>().event,
  trace: () => undefined,
} as Partial<vscode.LogOutputChannel> as vscode.LogOutputChannel;

class QuietClient extends LanguageClient {
  /** Logs only the first line, as the rest can quote a chat. `Ledger` tells the user of failures. */
  override error(message: string): void {
    this.outputChannel.error(message.replace(/\n.*/s, ""));
  }
}

/** One sidecar process, from its start to its exit. */
export class Connection {
  readonly exited: Promise<Ending>;
  private readonly beginning = { timedOut: false, answered: false };
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly client: LanguageClient;

  constructor(
    extensionPath: string,
    log: vscode.LogOutputChannel,
    onStatus: (status: Status) => void,
    onSnapshotWanted: () => void,
  ) {
    const { child, ended } = launch(extensionPath, (line) => log.info(line));
    this.child = child;
    this.exited = ended.then((ending) => ({ ...ending, ...this.beginning }));

    const streams = () => Promise.resolve({ reader: child.stdout, writer: child.stdin });
    this.client = new QuietClient("chatledger", "Chat Ledger", streams, {
      outputChannel: log,
      traceOutputChannel: NO_TRACE,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => {
          this.kill();
          return { action: ErrorAction.Continue, handled: true };
        },
        closed: () => ({
          action: CloseAction.DoNotRestart,
          message: "The sidecar closed its connection.",
        }),
      },
    });
    this.client.onNotification(STATUS_CHANGED, onStatus);
    this.client.onNotification(SNAPSHOT_WANTED, onSnapshotWanted);
  }

  async start(): Promise<void> {
    const deadline = setTimeout(() => {
      this.beginning.timedOut = true;
      this.kill();
    }, START_MS);
    try {
      await Promise.race([
        this.client.start(),
        this.exited.then(({ how }) => Promise.reject(new Error(how))),
      ]);
      this.beginning.answered = true;
    } finally {
      clearTimeout(deadline);
    }
  }

  async request<M extends Method>(
    method: M,
    params: Params<M>,
    { cancel = CancellationToken.None, onProgress }: RequestOptions = {},
  ): Promise<Result<M>> {
    const workDoneToken = randomUUID();
    const progress =
      onProgress && this.client.onProgress(WorkDoneProgress.type, workDoneToken, onProgress);
    try {
      return await this.client.sendRequest(
        PREFIX + method,
        progress ? { ...params, workDoneToken } : params,
        cancel,
      );
    } catch (error) {
      throw translate(error);
    } finally {
      progress?.dispose();
    }
  }

  async stop(): Promise<void> {
    const deadline = setTimeout(() => this.kill(), STOP_MS);
    await this.client.dispose(STOP_MS).catch(() => this.kill());
    await this.exited;
    clearTimeout(deadline);
  }

  kill(): void {
    this.child.kill("SIGKILL");
  }
}

function translate(error: unknown): Error {
  if (error instanceof ResponseError) {
    if (error.data) return new LedgerError(error.data as Fault);
    if (error.code === LSPErrorCodes.RequestCancelled) {
      return new LedgerError({ code: "cancelled", message: "Cancelled." });
    }
  }
  return new LedgerError({ code: "internal", message: "The sidecar did not answer. Try again." });
}
