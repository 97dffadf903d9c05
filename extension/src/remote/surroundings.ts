import { existsSync } from "node:fs";
import { hostname } from "node:os";
import * as vscode from "vscode";
import { userSettingsFile } from "../userSettings";
import type { Surroundings } from "./location";

/** Docker and Podman each put one of these files into a container. */
const CONTAINER_FILES = ["/.dockerenv", "/run/.containerenv"];

export function surroundingsOf(context: vscode.ExtensionContext): Surroundings {
  return {
    remoteName: vscode.env.remoteName,
    runsRemotely: context.extension.extensionKind === vscode.ExtensionKind.Workspace,
    userDataIsHere: existsSync(userSettingsFile(context)),
    hostname: hostname(),
    inContainer: CONTAINER_FILES.some((file) => existsSync(file)),
  };
}
