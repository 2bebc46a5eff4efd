// The playground colours a word as a keyword only where the parser takes it for one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

const entryPoints = [fileURLToPath(new URL("../src/playground/language.ts", import.meta.url))];
const { outputFiles } = await build({ entryPoints, bundle: true, format: "esm", write: false });
const bundle = encodeURIComponent(outputFiles[0]?.text ?? "");
/** @type {typeof import("../src/playground/language.js")} */
const { nyash } = await import(`data:text/javascript,${bundle}`);

/** @type {(text: string) => string} */
function withKeywordsMarked(text) {
  let [marked, copied] = ["", 0];
  nyash.parser.parse(text).iterate({
    enter({ name, from, to }) {
      if (name !== "keyword") return;
      marked += `${text.slice(copied, from)}«${text.slice(from, to)}»`;
      copied = to;
    },
  });
  return marked + text.slice(copied);
}

for (const marked of [
  "«yield» 1; «yield»; { «yield» ...items }\n  «yield» (a, b)",
  "«local» yield = 1; yield += 1; yield.show(); print(yield, a.yield)",
  "«for» step «in» 0..=step «step» -f(1, step) { step }",
  "[...a, step]; step = 2 ** step",
  "«operator» +(other) { operator + 1 } «operator» -() { }",
  "[...«new» Set(), 0..«if» a { 1 } «else» { 2 }]",
]) {
  test(marked, () => assert.equal(withKeywordsMarked(marked.replace(/[«»]/g, "")), marked));
}
