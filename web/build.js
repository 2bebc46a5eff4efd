// Writes all of target/web but the WebAssembly and the types.

import { cp, writeFile } from "node:fs/promises";
import { build } from "esbuild";

import { writeManual } from "./manual.js";

const outdir = "../target/web";
/** @type {import("esbuild").BuildOptions} */
const shared = { outdir, bundle: true, format: "esm", target: "es2022", external: ["node:*"], logLevel: "warning" };

await build({ ...shared, entryPoints: { nyash: "src/nyash.ts", command: "src/command.ts", thread: "src/thread.ts" } });
await build({
  ...shared,
  entryPoints: {
    playground: "src/playground/main.ts",
    worker: "src/playground/worker.ts",
    style: "src/playground/style.css",
    manual: "src/manual/style.css",
  },
  loader: { ".nyash": "text" },
  minify: true,
});
await cp("src/playground/index.html", `${outdir}/index.html`);
await cp("src/playground/icon.svg", `${outdir}/icon.svg`);
await writeManual(`${outdir}/manual`);
const manifest = { name: "nyash", type: "module", main: "nyash.js", types: "nyash.d.ts", license: "MIT" };
await writeFile(`${outdir}/package.json`, JSON.stringify(manifest, null, 2) + "\n");
