import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import type { LimitChange, Limits } from "./protocol.generated";
import { LedgerError, messageOf } from "./sidecar/error";
import type { Ledger } from "./sidecar/ledger";
import { count, plain, turnsIn } from "./wording";

/** The settings editor saves while the user types, so typing 5000 briefly sets a limit of 5. */
const DEBOUNCE_MS = 2_000;

interface Limit {
  key: keyof Limits;
  setting: string;
  name: string;
  unit: (amount: number) => string;
}

const LIMITS: Limit[] = [
  {
    key: "maxSizeMB",
    setting: "maxDatabaseSizeMB",
    name: "size limit",
    unit: (amount) => `${amount.toLocaleString("en")} MB`,
  },
  {
    key: "maxTurns",
    setting: "maxTurnsPerConversation",
    name: "limit per conversation",
    unit: (amount) => count(amount, "turn"),
  },
  {
    key: "maxAgeDays",
    setting: "maxAgeDays",
    name: "age limit",
    unit: (amount) => count(amount, "day"),
  },
];

/**
 * Passes on each change of a limit's setting, once. The limits live in the ledger, so sending a
 * setting that has not changed would undo what the user did with the CLI.
 */
export class LimitSettings implements vscode.Disposable {
  private timer?: NodeJS.Timeout;
  private sending = false;
  private lastFailure?: string;
  private readonly listeners: vscode.Disposable;

  constructor(
    private readonly state: vscode.Memento,
    private readonly ledger: Ledger,
  ) {
    const check = () => (this.timer ??= this.later());
    this.listeners = vscode.Disposable.from(
      vscode.workspace.onDidChangeConfiguration((event) => {
        if (!event.affectsConfiguration("chatledger")) return;
        clearTimeout(this.timer);
        this.timer = this.later();
      }),
      vscode.window.onDidChangeWindowState(check),
      ledger.onDidChangeStatus(check),
    );
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.listeners.dispose();
  }

  private later(): NodeJS.Timeout {
    return setTimeout(() => {
      this.timer = undefined;
      if (this.sending) this.timer = this.later();
      else void this.sendChanges();
    }, DEBOUNCE_MS);
  }

  private async sendChanges(): Promise<void> {
    this.sending = true;
    try {
      for (const limit of LIMITS) {
        const { state, fault } = this.ledger.status;
        // Every window sees the change, but only one may ask about it.
        if (state === "on" && !fault && vscode.window.state.focused) await this.sendChange(limit);
      }
      this.lastFailure = undefined;
    } catch (error) {
      const message = `Chat Ledger could not change a limit yet. ${plain(messageOf(error))}`;
      if (message !== this.lastFailure) void vscode.window.showWarningMessage(message, "OK");
      this.lastFailure = message;
    } finally {
      this.sending = false;
    }
  }

  private async sendChange(limit: Limit): Promise<void> {
    const settings = vscode.workspace.getConfiguration("chatledger");
    const value = settings.get(limit.setting);
    const memory = `sent.${limit.setting}`;
    const sent = this.state.get(memory, settings.inspect(limit.setting)?.defaultValue);
    if (isDeepStrictEqual(value, sent)) return;
    // Record the value before asking, or a window that gets the focus meanwhile would ask too.
    await this.state.update(memory, value);
    try {
      // The sidecar checks the value.
      await this.apply(limit, value as number | null);
    } catch (error) {
      if (!(error instanceof LedgerError && error.code === "invalid-input")) {
        await this.state.update(memory, sent);
        throw error;
      }
      void vscode.window.showErrorMessage(
        `The setting chatledger.${limit.setting} must be a whole number from 1 to 1,000,000,000. ${holding(limit, this.ledger.status.health?.limits)}`,
        "OK",
      );
    }
  }

  private async apply(limit: Limit, value: number | null): Promise<void> {
    const change: LimitChange = { [limit.key]: value };
    const { applied, limits, removes } = await this.ledger.request("setLimits", change);
    if (applied || value === null) return;
    const agreed = await vscode.window.showWarningMessage(
      `Lower the ${limit.name} to ${limit.unit(value)}?`,
      {
        modal: true,
        detail: `This removes ${turnsIn(removes)} from the ledger, oldest first. Pinned conversations are spared. It cannot be undone.`,
      },
      "Lower Limit",
    );
    if (agreed) await this.ledger.request("setLimits", { ...change, approved: true });
    else {
      void vscode.window.showInformationMessage(
        `Nothing was removed. ${holding(limit, limits)} The setting chatledger.${limit.setting} has no effect until you change it again.`,
        "OK",
      );
    }
  }
}

function holding({ key, name, unit }: Limit, limits: Limits | undefined): string {
  if (!limits) return `The ${name} stays as it was.`;
  const amount = limits[key];
  return amount === null ? `There is still no ${name}.` : `The ${name} stays at ${unit(amount)}.`;
}
