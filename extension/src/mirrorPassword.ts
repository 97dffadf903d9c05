import * as vscode from "vscode";
import type { Target } from "./protocol.generated";
import type { Ledger } from "./sidecar/ledger";

export function urlOf({ user, host, port, database }: Target): string {
  const address = host.includes(":") ? `[${host}]` : host;
  return `postgresql://${encodeURIComponent(user)}@${address}:${port}/${encodeURIComponent(database)}`;
}

/** Keeps each server's password in SecretStorage, and hands it to every sidecar that starts. */
export class MirrorPassword implements vscode.Disposable {
  private handedOver?: string;
  private readonly listeners: vscode.Disposable;

  constructor(
    private readonly secrets: vscode.SecretStorage,
    private readonly ledger: Ledger,
  ) {
    const follow = () => {
      const target = ledger.status.health?.mirror?.target;
      const before = this.handedOver;
      this.handedOver = target && urlOf(target);
      if (target && this.handedOver !== before) void this.handOver(target).catch(() => undefined);
    };
    this.listeners = vscode.Disposable.from(
      ledger.onDidChangeStatus(follow),
      secrets.onDidChange(() => {
        this.handedOver = undefined;
        follow();
      }),
    );
  }

  get(target: Target): Thenable<string | undefined> {
    return this.secrets.get(urlOf(target));
  }

  set(target: Target, password: string | undefined): Thenable<void> {
    return password
      ? this.secrets.store(urlOf(target), password)
      : this.secrets.delete(urlOf(target));
  }

  async handOver(target: Target): Promise<void> {
    const password = await this.get(target);
    if (password) await this.ledger.request("remotePassword", { target, password });
  }

  dispose(): void {
    this.listeners.dispose();
  }
}
