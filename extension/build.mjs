// Bundles the extension and its webview. With --package, also writes ../dist/chatledger.vsix.
import { existsSync, mkdirSync } from "node:fs";
import { build } from "esbuild";

const packaging = process.argv.includes("--package");
const options = { bundle: true, outdir: "dist", minify: packaging, sourcemap: !packaging };

await build({
  ...options,
  entryPoints: ["src/extension.ts"],
  platform: "node",
  target: "node22",
  external: ["vscode"],
});
await build({
  ...options,
  entryPoints: ["webview/replay.ts", "webview/replay.css"],
  target: "es2023",
});

if (packaging) {
  if (!existsSync("bin/chatledger")) {
    console.error("The sidecar is missing from extension/bin. Run scripts/build.");
    process.exit(1);
  }
  const { createVSIX } = await import("@vscode/vsce");
  mkdirSync("../dist", { recursive: true });
  await createVSIX({
    packagePath: "../dist/chatledger.vsix",
    target: `${process.platform}-${process.arch === "arm" ? "armhf" : process.arch}`,
    dependencies: false,
    followSymlinks: true,
    allowMissingRepository: true,
    skipLicense: true,
  });
}
