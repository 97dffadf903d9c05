import type { FromWebview } from "../src/views/replayMessages";

const editor = acquireVsCodeApi();

export function send(message: FromWebview): void {
  editor.postMessage(message);
}
