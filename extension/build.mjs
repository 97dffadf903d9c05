// Bundles the extension and its webview. With --package [TARGET], also writes chatledger.vsix.
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { build } from "esbuild";

const [flag, target = `${process.platform}-${process.arch === "arm" ? "armhf" : process.arch}`] =
  process.argv.slice(2);
const packaging = flag === "--package";
const options = {
  bundle: true,
  outdir: "dist",
  minify: packaging,
  sourcemap: !packaging,
  metafile: true,
};

const host = await build({
  ...options,
  entryPoints: ["src/extension.ts"],
  platform: "node",
  target: "node22",
  external: ["vscode"],
});
const webview = await build({
  ...options,
  entryPoints: [
    "webview/replay.ts",
    "webview/replay.css",
    "webview/usage/usage.ts",
    "webview/usage/usage.css",
  ],
  entryNames: "[name]",
  target: "es2023",
});

// Notices link to these pages, which must open with no network.
cpSync("../docs", "dist/docs", { recursive: true, dereference: true });

// When the sidecar does not start, this list tells whether a file of it has gone.
const files = (
  existsSync("bin/chatledger")
    ? readdirSync("bin/chatledger", { recursive: true, withFileTypes: true })
    : []
)
  .filter((entry) => entry.isFile())
  .map((entry) =>
    relative(".", join(entry.parentPath ?? entry.path, entry.name)).replaceAll("\\", "/"),
  );
writeFileSync("dist/sidecar.json", JSON.stringify({ target, files: files.sort() }));

/** The licence of each npm package that went into a bundle. */
function npmNotices() {
  const inputs = Object.keys({ ...host.metafile.inputs, ...webview.metafile.inputs });
  const folders = inputs.flatMap((file) => file.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
  return [...new Set(folders)].sort().map((folder) => {
    const read = (file) => readFileSync(`${folder}/${file}`, "utf8").trim();
    const { name, version } = JSON.parse(read("package.json"));
    const files = readdirSync(folder).filter((file) =>
      /^(licen[cs]e|thirdpartynotices)/i.test(file),
    );
    if (!files.length) throw new Error(`${name} is bundled, but has no licence file`);
    return `${"=".repeat(80)}\n${name} ${version}\n\n${files.map(read).join("\n\n")}\n\n`;
  });
}

if (packaging) {
  if (!existsSync("bin/chatledger")) {
    console.error("The sidecar is missing from extension/bin. Run scripts/build.");
    process.exit(1);
  }
  const notices = [...npmNotices(), readFileSync("bin/notices.txt", "utf8")].join("");
  writeFileSync("ThirdPartyNotices.txt", `Chat Ledger includes this software.\n\n${notices}`);
  const { createVSIX } = await import("@vscode/vsce");
  await createVSIX({
    packagePath: "chatledger.vsix",
    target,
    dependencies: false,
    followSymlinks: true,
    allowMissingRepository: true,
    skipLicense: true,
  });
}
