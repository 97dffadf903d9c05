import { existsSync, readFileSync, statSync } from "node:fs";
import * as path from "node:path";
import { type Ending, executableIn } from "./launch";

const REINSTALL = "Uninstall the extension, and install it again.";
const STATUS_DLL_NOT_FOUND = 0xc0000135;
const OLD_GLIBC = /version .GLIBC_([\d.]+). not found/;
const MUSL = /Error relocating|Error loading shared library|Could not start dynamically linked/;
const NOT_MAPPED = /failed to map segment from shared object/;
const NO_LIBRARY = /([\w.+-]+): cannot open shared object file|Library not loaded: (\S+)/;
const NO_DLL = /DLL load failed|Failed to load Python DLL/;
const GATEKEEPER = /disallowed by system policy|not valid for use in process/;

/** What `build.mjs` packaged. */
interface Contents {
  target: string;
  files: string[];
}

export interface Machine {
  platform: string;
  arch: string;
}

/** The cause and its remedy, in the user's words, if this sidecar cannot run on this machine. */
export function whyNotStarted(
  extensionPath: string,
  ending: Ending,
  machine: Machine = process,
): string | undefined {
  const ofSystem = { win32: onWindows, darwin: onMacOS }[machine.platform] ?? onLinux;
  const cause =
    wrongPackage(extensionPath, machine) ??
    ofSystem(executableIn(extensionPath), ending, machine) ??
    (ending.timedOut
      ? "it did not answer within a minute. A virus scanner may be holding it, or the machine may be busy."
      : undefined);
  return cause && `The background program cannot start: ${cause}`;
}

function wrongPackage(extensionPath: string, { platform, arch }: Machine): string | undefined {
  let contents: Contents;
  try {
    const listed = readFileSync(path.join(extensionPath, "dist", "sidecar.json"), "utf8");
    contents = JSON.parse(listed) as Contents;
  } catch {
    return `the extension's files are incomplete. ${REINSTALL}`;
  }
  const needed = targetOf({ platform, arch });
  if (contents.target !== needed) {
    return `this copy of the extension is for ${contents.target}, and this machine is ${needed}. Install the one for ${needed}.`;
  }
  const missing = contents.files.find((file) => !existsSync(path.join(extensionPath, file)));
  return (
    missing &&
    `its file ${path.basename(missing)} is missing. If a virus scanner quarantined it, restore it there. Otherwise, ${REINSTALL.toLowerCase()}`
  );
}

function targetOf({ platform, arch }: Machine): string {
  return `${platform}-${arch === "arm" ? "armhf" : arch}`;
}

function onLinux(executable: string, ending: Ending): string | undefined {
  const { refusal, stderr = "" } = ending;
  const glibc = OLD_GLIBC.exec(stderr);
  if (glibc) {
    return `it needs glibc ${glibc[1]} or later, and this system's is older. Use a newer Linux, such as RHEL 8, Debian 10 or Ubuntu 20.04.`;
  }
  // The program exists, so the file that the system did not find is its loader.
  if (refusal === "ENOENT" || MUSL.test(stderr)) {
    return "it needs glibc, which this system does not offer. Alpine Linux has musl instead, so use an image such as Debian. On NixOS, enable nix-ld.";
  }
  return notExecutable(executable, ending) ?? missingLibrary(stderr);
}

function onMacOS(executable: string, ending: Ending): string | undefined {
  const { signal, timedOut, answered, stderr = "" } = ending;
  if (GATEKEEPER.test(stderr) || (signal === "SIGKILL" && !timedOut && !answered)) {
    return `macOS stopped it, most likely because its files are quarantined. To allow them, run: xattr -dr com.apple.quarantine "${path.dirname(executable)}"`;
  }
  if (/built for macOS [\d.]+ which is newer/.test(stderr)) return "it needs a newer macOS.";
  return notExecutable(executable, ending) ?? missingLibrary(stderr);
}

function onWindows(executable: string, ending: Ending, { arch }: Machine): string | undefined {
  const { refusal, status, stderr = "" } = ending;
  if (status === STATUS_DLL_NOT_FOUND || NO_DLL.test(stderr)) {
    return "Windows could not load a DLL that it needs. Install the Microsoft Visual C++ Redistributable (x64), and check that no virus scanner blocks the extension's folder.";
  }
  return (
    refusal &&
    `Windows refused to run it. A virus scanner or your organization's policy may block ${executable}.${arch === "arm64" ? " On Arm, it also needs Windows 11." : ""}`
  );
}

function notExecutable(executable: string, { refusal, stderr = "" }: Ending): string | undefined {
  if (refusal !== "EACCES" && refusal !== "EPERM" && !NOT_MAPPED.test(stderr)) return undefined;
  const mode = statSync(executable, { throwIfNoEntry: false })?.mode ?? 0;
  return mode & 0o100
    ? `programs may not run from its folder, which is mounted "noexec" or barred by a security policy. Keep the editor's extensions on another disk, or ask an administrator to allow ${executable}.`
    : `it has no permission to execute. Run: chmod +x "${executable}"`;
}

function missingLibrary(stderr: string): string | undefined {
  const found = NO_LIBRARY.exec(stderr);
  return found
    ? `this system lacks the library ${found[1] ?? found[2]}. Install the package that has it.`
    : undefined;
}
