import assert from "node:assert/strict";
import { test } from "node:test";
import { locate, type Location, type Surroundings } from "../src/remote/location";

const REMOTE = { runsRemotely: true, userDataIsHere: false, hostname: "box", inContainer: false };
const ON_CLIENT = { runsRemotely: false, userDataIsHere: true };
const LOST = "goes with the container";
const LOCAL_UNSEEN = "Local harness";

const CASES: [Partial<Surroundings>, string, Location["unseen"], string[]][] = [
  [ON_CLIENT, "this machine", undefined, []],
  [{ remoteName: "ssh-remote" }, "the remote machine box", "client", [LOCAL_UNSEEN]],
  [{ remoteName: "wsl" }, "the WSL system box", "client", [LOCAL_UNSEEN]],
  [{ remoteName: "dev-container" }, "the container box", "client", [LOST, LOCAL_UNSEEN]],
  [
    { remoteName: "ssh-remote", inContainer: true },
    "the container box",
    "client",
    [LOST, LOCAL_UNSEEN],
  ],
  [
    { remoteName: "dev-container", ...ON_CLIENT },
    "your own computer",
    "remote",
    ["are not stored"],
  ],
  [{ remoteName: "host:8080", userDataIsHere: true }, "the remote machine box", undefined, []],
];

for (const [surroundings, machine, unseen, caveats] of CASES) {
  void test(`it names the machine and the unseen side for ${JSON.stringify(surroundings)}`, () => {
    const location = locate({ ...REMOTE, ...surroundings });
    assert.deepEqual([location.machine, location.unseen], [machine, unseen]);
    assert.equal(location.caveats.length, caveats.length);
    caveats.forEach((words, index) => assert.ok(location.caveats[index]?.includes(words)));
  });
}
