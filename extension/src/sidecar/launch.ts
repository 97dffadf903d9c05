import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import * as path from "node:path";
import { createInterface } from "node:readline";

const KEPT_LINES = 20;
/** A process that the sidecar started can keep its standard error open after it has ended. */
const LAST_LINES_MS = 500;

/** How a sidecar process ended, or why there never was one. */
export interface Ending {
  /** A signal, an exit status or the system's error, for the log. */
  how: string;
  /** The code of the error with which the system refused to start it, such as `EACCES`. */
  refusal?: string;
  status?: number | null;
  signal?: string | null;
  /** The last lines of its standard error. */
  stderr?: string;
  /** It was killed because it did not answer its first request. */
  timedOut?: boolean;
  /** It answered its first request, so it did start. */
  answered?: boolean;
}

export function executableIn(extensionPath: string): string {
  const name = process.platform === "win32" ? "chatledger.exe" : "chatledger";
  return path.join(extensionPath, "bin", "chatledger", name);
}

export function refused(error: unknown): Ending {
  const { message, code } = error as NodeJS.ErrnoException;
  return { how: message, refusal: code };
}

/** Node.js throws some refusals at once, and gives others as the ending. */
export function launch(
  extensionPath: string,
  onLine: (line: string) => void,
): { child: ChildProcessWithoutNullStreams; ended: Promise<Ending> } {
  const executable = executableIn(extensionPath);
  const child = spawn(executable, ["lsp"], { cwd: path.dirname(executable), windowsHide: true });
  let lines: string[] = [];
  const stderr = createInterface(child.stderr).on("line", (line) => {
    lines = [...lines, line].slice(-KEPT_LINES);
    onLine(line);
  });
  const drained = once(stderr, "close").catch(() => undefined);
  const ended = new Promise<Ending>((resolve) => {
    child.on("error", (error) => resolve(refused(error)));
    child.on("exit", (status, signal) => {
      const how = signal ?? `exit status ${String(status)}`;
      const end = () => resolve({ how, status, signal, stderr: lines.join("\n") });
      setTimeout(end, LAST_LINES_MS).unref();
      void drained.then(end);
    });
  });
  return { child, ended };
}
