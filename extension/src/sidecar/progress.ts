import * as vscode from "vscode";
import { plain } from "../wording";
import type { RequestOptions } from "./connection";
import { isCancellation, messageOf } from "./error";

/**
 * Shows a request's progress in a notification with Cancel, from its first report until its end.
 * A cancelled request fails with the code `cancelled`, and a message that says how things stand.
 */
export function showingProgress<T>(request: (options: RequestOptions) => Promise<T>): Promise<T> {
  const cancellation = new vscode.CancellationTokenSource();
  let bar: Promise<vscode.Progress<{ message: string; increment: number }>> | undefined;
  let shown = 0;

  const answer = request({
    cancel: cancellation.token,
    onProgress: ({ message, percentage = shown }) => {
      if (!message) return;
      bar ??= new Promise((opened) => {
        const location = vscode.ProgressLocation.Notification;
        const options = { location, cancellable: true };
        void vscode.window.withProgress(options, (progress, cancel) => {
          cancel.onCancellationRequested(() => cancellation.cancel());
          opened(progress);
          return answer.catch(() => undefined);
        });
      });
      const step = { message: plain(message), increment: percentage - shown };
      shown = percentage;
      void bar.then((progress) => progress.report(step));
    },
  });
  return answer.finally(() => cancellation.dispose());
}

/** Tells the user why a command ended early. A cancellation is no error. */
export function tellOf(error: unknown): void {
  const message = `Chat Ledger: ${plain(messageOf(error))}`;
  if (isCancellation(error)) void vscode.window.showInformationMessage(message);
  else void vscode.window.showErrorMessage(message);
}
