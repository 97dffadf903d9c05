// A remote window has two sides. The Copilot harness and other agents write their logs on the
// remote side, and the Local harness saves its chats on the client. A sidecar can read only one.

export interface Surroundings {
  /** `env.remoteName`. code-server sets it too, to the address in the browser. */
  remoteName?: string;
  runsRemotely: boolean;
  /** The editor keeps its user's data, and so Local's chats, on the machine that runs this code. */
  userDataIsHere: boolean;
  hostname: string;
  inContainer: boolean;
}

export interface Location {
  /** Completes "The ledger is on …". */
  machine: string;
  /** The side whose chat files the sidecar cannot read. */
  unseen?: "client" | "remote";
  /** What the user should know about this location, as sentences. */
  caveats: string[];
}

const CONTAINERS = ["dev-container", "attached-container", "k8s-container", "codespaces"];

const REMOTE_UNSEEN =
  "Chat Ledger runs on your own computer, but Copilot and other agents keep this window's chats on the remote side, so those are not stored.";
const CLIENT_UNSEEN =
  "The Local harness saves its chats on your own computer, so they are stored here only while they are on screen. Chats that were stored on your own computer stay in its ledger, which a local window shows.";
const CONTAINER =
  "The ledger goes with the container, unless its folder is on a volume. Export or back it up before a rebuild.";

export function locate(surroundings: Surroundings): Location {
  const { remoteName, runsRemotely, userDataIsHere, hostname } = surroundings;
  if (remoteName === undefined) return { machine: "this machine", caveats: [] };
  if (!runsRemotely) {
    return { machine: "your own computer", unseen: "remote", caveats: [REMOTE_UNSEEN] };
  }
  const container = surroundings.inContainer || CONTAINERS.includes(remoteName);
  const kind = container ? "container" : remoteName === "wsl" ? "WSL system" : "remote machine";
  return {
    machine: `the ${kind} ${hostname}`,
    ...(userDataIsHere ? {} : { unseen: "client" }),
    caveats: [...(container ? [CONTAINER] : []), ...(userDataIsHere ? [] : [CLIENT_UNSEEN])],
  };
}
