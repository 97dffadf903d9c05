import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

/** An empty page that may load the script and style sheet of one bundle, and nothing else. */
export function html(
  webview: vscode.Webview,
  bundles: vscode.Uri,
  bundle: string,
  title: string,
): string {
  const nonce = randomUUID();
  const url = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(bundles, name)).toString();
  return `<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta http-equiv="Content-Security-Policy"
    content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <link rel="stylesheet" nonce="${nonce}" href="${url(`${bundle}.css`)}">
  <title>${title}</title>
</head>
<body><main></main><script nonce="${nonce}" src="${url(`${bundle}.js`)}"></script></body>
</html>`;
}
