import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

/** An empty page that may load our one script and style sheet, and nothing else. */
export function html(webview: vscode.Webview, bundles: vscode.Uri): string {
  const nonce = randomUUID();
  const url = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(bundles, name)).toString();
  return `<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta http-equiv="Content-Security-Policy"
    content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <link rel="stylesheet" nonce="${nonce}" href="${url("replay.css")}">
  <title>Replay</title>
</head>
<body><main></main><script nonce="${nonce}" src="${url("replay.js")}"></script></body>
</html>`;
}
