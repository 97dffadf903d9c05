import type { Bookmark, FromWebview } from "../src/views/replayMessages";

const editor = acquireVsCodeApi();

export function send(message: FromWebview): void {
  editor.postMessage(message);
}

export function remember(bookmark: Bookmark): void {
  editor.setState(bookmark);
}
