// The conformance suite, the playground's examples and the tour's, on the module.
// tests/conformance/README.md explains their comments.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { basename, join, sep } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { run } from "../../target/web/nyash.js";

const DIRECTIVE = /\/\/ (?:(expect|exit|error|stderr|args|stdin): ?(.*)|compile error *$)/;

/** A case is left out, and listed, if its source matches one of these. */
const LEFT_OUT = Object.entries({
  imports: /^\s*(using (?!nyashstd\b)|include )/m,
  "a box that the module leaves out": /\b(SqliteBox|TOMLBox)\b|\bEncodingBox\.decode\(/,
  sockets: /\b(HttpBox|TcpBox)\b/,
  processes: /\benv\.(run|spawn|cwd|scriptPath|cpuCount)\(|\bArgsBox\b/,
  "a wait in a callback": /^\/\/ A task waits inside a callback/,
  threads: /\bWorkerBox\b/,
  "local zone": /env\.set\("TZ"/,
  files: /\b(FileBox|TempDirBox)\b|\bPathBox\.(?!join|dirname|basename|extname|isAbs|normalize)\w+\(|\benv\.canvas\.save\(/,
});

/**
 * @param {string} name
 * @param {string} text
 */
function expectations(name, text) {
  const expected = { stdout: "", status: 0, stdin: "" };
  /** @type {{ args: string[], stderr: string[], words: string[] }} */
  const lists = { args: [], stderr: [], words: [] };
  for (const [index, line] of text.split(/\r?\n/).entries()) {
    const found = DIRECTIVE.exec(line);
    if (!found) continue;
    const [, directive, value = ""] = found;
    if (directive === "expect") expected.stdout += `${value}\n`;
    else if (directive === "exit") expected.status = Number(value);
    else if (directive === "stderr") lists.stderr.push(value);
    else if (directive === "stdin") expected.stdin += `${value}\n`;
    else if (directive === "args") {
      lists.args.push(...Array.from(value.matchAll(/(["'])(.*?)\1|\S+/g), (word) => word[2] ?? word[0]));
    } else {
      expected.status = 1;
      lists.words = [`${name}:${index + 1}`, ...(value ? [value.trim()] : [])];
    }
  }
  return { ...expected, ...lists };
}

/** @param {Buffer} bytes */
function decode(bytes) {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
  return new TextDecoder(encoding).decode(bytes);
}

for (const group of ["tests/conformance", "examples/playground"]) {
  const folder = fileURLToPath(new URL(`../../${group}`, import.meta.url));
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).sort();
  const cases = files.filter((file) => /\.(nyash|hako)$/.test(file) && !file.split(sep).includes("lib"));
  assert.notEqual(cases.length, 0);

  for (const file of cases) {
    const [bytes, name] = [readFileSync(join(folder, file)), basename(file)];
    const text = decode(bytes);
    const need = LEFT_OUT.find(([, rule]) => rule.test(text))?.[0];
    test(`${group}/${file}`, { skip: need && `left out: needs ${need}` }, async () => {
      const expected = expectations(name, text);
      const { stdout, stderr, status } = await run(bytes, { name, args: expected.args, stdin: expected.stdin });
      assert.doesNotMatch(stderr, /panicked at|JavaScript engine|a fault in Nyash/);
      assert.equal(stdout, expected.stdout);
      assert.equal(status, expected.status, stderr);
      // A report quotes the source line, and a quoted expectation must not fulfil itself.
      const report = stderr.replace(new RegExp(DIRECTIVE, "gm"), "");
      for (const part of expected.stderr) assert.ok(report.includes(part), `no ${part} in ${stderr}`);
      for (const word of expected.words) assert.match(report, new RegExp(`${word}\\b`));
    });
  }
}

test("every example of the tour runs, since each opens in the playground", async () => {
  const tour = readFileSync(new URL("../../docs/tour.md", import.meta.url), "utf8");
  const examples = [...tour.matchAll(/^```nyash\n([^]*?)^```/gm)];
  assert.notEqual(examples.length, 0);
  for (const [, text = ""] of examples) {
    assert.deepEqual(await run(text), { stdout: expectations("", text).stdout, stderr: "", status: 0 });
  }
});
