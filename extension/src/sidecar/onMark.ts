import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import * as path from "node:path";

/**
 * An empty file that exists from when a sidecar stores chats until one is told that the setting is
 * off. The editor's own key-value state would not do: it is kept per browser, not per ledger.
 */
export class OnMark {
  private readonly file: string;

  constructor(folder: string) {
    this.file = path.join(folder, "left-on");
  }

  get exists(): boolean {
    return existsSync(this.file);
  }

  async set(): Promise<void> {
    await mkdir(path.dirname(this.file), { recursive: true });
    await writeFile(this.file, "");
  }

  async clear(): Promise<void> {
    await rm(this.file, { force: true });
  }
}
