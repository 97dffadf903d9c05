import type * as vscode from "vscode";
import type { AppendResult, StatusParams } from "./protocol.generated";
import type { Method, Params, Result } from "./sidecar/connection";
import { LedgerError } from "./sidecar/error";
import { bareStatus, type Ledger, type LedgerStatus } from "./sidecar/ledger";

type Call<M extends Method> = (params: Params<M>) => Promise<Result<M>>;

/**
 * What `activate` gives other extensions. Unless the state is `on`, a status holds the state alone,
 * `appendTurn` and `logPayload` answer `{ persisted: false, reason }`, and the rest reject.
 * A rejection has a `code` and a `message`, like a `Fault`.
 */
export interface ChatLedgerApi {
  status(params?: StatusParams): Promise<LedgerStatus>;
  onDidChangeStatus: vscode.Event<LedgerStatus>;
  appendTurn: Call<"appendTurn">;
  logPayload: Call<"logPayload">;
  list(params?: Params<"list">): Promise<Result<"list">>;
  replay: Call<"replay">;
  page: Call<"page">;
  workspaces(): Promise<Result<"workspaces">>;
  search: Call<"search">;
  rename: Call<"rename">;
  pin: Call<"pin">;
  draft: Call<"draft">;
  fork: Call<"fork">;
  answerFork: Call<"answerFork">;
  import: Call<"import">;
  export: Call<"export">;
  delete: Call<"delete">;
  purge: Call<"purge">;
}

export function createApi(ledger: Ledger): ChatLedgerApi {
  const gated =
    <M extends Exclude<Method, "configure">>(method: M): Call<M> =>
    async (params) => {
      const { state } = await ledger.settle();
      if (state === "on") return ledger.request(method, params);
      throw new LedgerError({
        code: "not-permitted",
        message: `Chat Ledger is not on (${state}).`,
      });
    };

  const append =
    <M extends "appendTurn" | "logPayload">(method: M) =>
    async (params: Params<M>): Promise<AppendResult> => {
      const { state } = await ledger.settle();
      if (state === "on") return ledger.request(method, params);
      return { persisted: false, reason: state === "starting" ? "unavailable" : state };
    };

  // Callers get a copy, so that they cannot change the status that decides what is permitted.
  const screened = (status: LedgerStatus) =>
    status.state === "on" ? structuredClone(status) : bareStatus(status.state);

  return Object.freeze<ChatLedgerApi>({
    status: async (params = {}) => {
      const status = await ledger.settle();
      return screened(status.state === "on" ? await ledger.request("status", params) : status);
    },
    onDidChangeStatus: (listener, thisArgs, disposables) =>
      ledger.onDidChangeStatus(
        (status) => void listener.call(thisArgs, screened(status)),
        undefined,
        disposables,
      ),
    appendTurn: append("appendTurn"),
    logPayload: append("logPayload"),
    list: (params = {}) => gated("list")(params),
    replay: gated("replay"),
    page: gated("page"),
    workspaces: () => gated("workspaces")({}),
    search: gated("search"),
    rename: gated("rename"),
    pin: gated("pin"),
    draft: gated("draft"),
    fork: gated("fork"),
    answerFork: gated("answerFork"),
    import: gated("import"),
    export: gated("export"),
    delete: gated("delete"),
    purge: gated("purge"),
  });
}
