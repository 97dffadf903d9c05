// Stands in for the `vscode` module, which exists only inside the editor. `npm test` swaps it in.
export const TreeItemCollapsibleState = { None: 0, Collapsed: 1, Expanded: 2 };

export class TreeItem {
  constructor(
    readonly label: string,
    readonly collapsibleState = TreeItemCollapsibleState.None,
  ) {}
}

export class ThemeIcon {
  constructor(readonly id: string) {}
}

export const Disposable = { from: () => ({ dispose: () => undefined }) };

/** Tests set the user's settings and answer here, and read the messages that the user was shown. */
export const user = {
  settings: new Map<string, unknown>(),
  answer: undefined as string | undefined,
  shown: [] as string[],
};

function show(message: string): Promise<string | undefined> {
  user.shown.push(message);
  return Promise.resolve(user.answer);
}

export const window = {
  state: { focused: true },
  onDidChangeWindowState: Disposable.from,
  showInformationMessage: show,
  showWarningMessage: show,
  showErrorMessage: show,
};

export const workspace = {
  onDidChangeConfiguration: Disposable.from,
  getConfiguration: () => ({ get: (name: string) => user.settings.get(name), inspect: () => ({}) }),
};
