// Builds what the binary serves into the folder that the first argument names.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import manifest from "./package.json" with { type: "json" };

const outdir = process.argv[2];
await build({
  entryPoints: ["src/app.tsx", "src/app.css", "src/index.html", "src/icon.svg"],
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  minify: true,
  lineLimit: 240,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  banner: { js: "// Code generated from ../web. DO NOT EDIT. The libraries' licences are in licenses.txt." },
  outdir,
});

const licences = Object.entries(manifest.dependencies).map(
  ([name, version]) => `${name} ${version}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8").trim()}\n`,
);
writeFileSync(`${outdir}/licenses.txt`, licences.join("\n\n"));
