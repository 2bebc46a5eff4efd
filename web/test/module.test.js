// The module's own interface, as Node sees it. The compiler checks this file against the published types.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { CompileError, check, dump, format, run } from "../../target/web/nyash.js";

/**
 * @param {string} source
 * @param {RegExp} reason
 * @param {import("../../target/web/nyash.js").RunOptions} [options]
 */
async function assertFails(source, reason, options) {
  const { stderr, status } = await run(source, options);
  assert.match(stderr, reason);
  assert.equal(status, 1);
  assert.deepEqual(await run("print(6 * 7)"), { stdout: "42\n", stderr: "", status: 0 });
}

test("a run takes arguments and input, and gives both streams and the status", async () => {
  const source = `function main(args) {
    env.console.log(args[0], ConsoleBox.readLine(), ConsoleBox.readLine(), ConsoleBox.readLine())
    env.console.error(args[1])
    return 3
  }`;
  const result = await run(source, { args: ["猫", "half \ud800"], stdin: "\ufeffone\r\ntwo" });
  assert.deepEqual(result, { stdout: "猫 one two null\n", stderr: "half \ufffd\n", status: 3 });
});

test("runs that overlap share nothing", async () => {
  const source = `env.set("N", (env.get("N") ?? "") + "x"); print(env.get("N"), new RandomBox().random())`;
  const [first, second] = await Promise.all([run(source), run(source)]);
  assert.match(first.stdout + second.stdout, /^(x [\d.e-]+\n){2}$/);
  assert.notEqual(first.stdout, second.stdout);
});

test("output, drawings and pauses arrive in order", async () => {
  /** @type {unknown[]} */
  const seen = [];
  await run(`print(1); env.canvas.fillCircle("c", 1, 2.5, 3, "red"); TimeBox.sleep(25); env.console.warn(2)`, {
    onOutput: (text, stream) => seen.push([stream, text]),
    onDraw: (drawing) => seen.push(drawing),
    onIdle: () => seen.at(-1) === "idle" || seen.push("idle"),
  });
  const circle = { kind: "fillCircle", canvas: "c", center: [1, 2.5], radius: 3, color: "red" };
  assert.deepEqual(seen, [["stdout", "1\n"], circle, "idle", ["stderr", "2\n"]]);
});

test("a long computation reports that it is busy", async () => {
  const stop = () => assert.fail("busy");
  await assert.rejects(run("loop(true) {}", { onBusy: stop }), /busy/);
});

test("the clock is the real one", async () => {
  const before = Math.floor(Date.now() / 1000);
  const now = Number((await run("print(new DateTimeBox().timestamp())")).stdout);
  assert.ok(before <= now && now <= Date.now() / 1000, String(now));
});

test("a refused drawing is raised in the program, and a failed listener in the caller", async () => {
  const refuse = () => assert.fail("not here");
  await assertFails(`env.canvas.clear("c")`, /IOError.*cannot draw: not here/, { onDraw: refuse });
  await assertFails(`env.canvas.fillCircle("c", 0, 0, -1, "red")`, /ValueError/, { onDraw: refuse });
  await assert.rejects(run("print(1)", { onOutput: refuse }), /not here/);
});

test("what a browser lacks says so", async () => {
  const files = [`new FileBox().open("a", "r")`, `PathBox.list(".")`, `PathBox.walk(".")`, `new TempDirBox()`, `env.canvas.save("c", "a")`];
  for (const use of [...files, `env.run("ls", [])`, `env.spawn("ls", [])`, `env.cwd()`, `new ArgsBox("")`]) {
    await assertFails(use, /IOError.*needs files or processes, which this host lacks/);
  }
  await assertFails(`using "./other.nyash"`, /cannot import .*other.nyash.*no other files/);
});

test("endless recursion is an error that the program can catch", async () => {
  await assertFails("function f() { return 1 + f() }\nf()", /StackOverflow[^]*main.nyash:1/);
  const routes = ["[1].map(fn(x) { f() })", "[2, 1].sort(fn(a, b) { f() })", `print(new Loud())`, `f"{[new Loud()]}"`];
  for (const route of routes) {
    const source = `box Loud { toString() { return f() } }
      function f() { return ${route} }
      try { f() } catch (e) { print(["StackOverflow", "ValueError"].contains(e.kind())) }`;
    assert.deepEqual(await run(source), { stdout: "true\n", stderr: "", status: 0 }, route);
  }
});

test("endless output and runaway memory end the run, whatever it catches", async () => {
  const endless = (/** @type {string} */ step) => `local all = [], text = "x"\nloop(true) { try { ${step} } catch (e) {} }`;
  await assertFails(endless(`print("x".repeat(100000))`), /output limit of 67108864 bytes/);
  await assertFails(endless("all.push([all.length()])"), /memory limit/, { maxMemory: 16 << 20 });
  await assertFails(endless("text = text + text"), /memory limit/, { maxMemory: 16 << 20 });
  assert.equal((await run(`print("abc")`, { maxOutput: 4 })).status, 0);
  await assertFails(`print("abc")`, /output limit/, { maxOutput: 3 });
});

test("source may be nested 1,000 levels deep, and far more is a compile error", async () => {
  /** @type {((depth: number) => string)[]} */
  const shapes = [
    (depth) => `print(${"(1 + ".repeat(depth)}0${")".repeat(depth)} > 0)`,
    (depth) => `${"if true {\n".repeat(depth)}print(true)${"}".repeat(depth)}`,
    (depth) => `${"loop(true) {\n".repeat(depth)}print(true)${"; break }".repeat(depth)}`,
  ];
  for (const nested of shapes) {
    assert.deepEqual(await run(nested(1000)), { stdout: "true\n", stderr: "", status: 0 });
    await assertFails(nested(5000), /nested too deeply/);
  }
});

test("check places each error by line and character", async () => {
  assert.deepEqual(await check("print(1)"), []);
  const [found, ...others] = await check(`local total = 1\nprint("🐈", totl)`);
  assert.deepEqual([found?.start, found?.end, others], [{ line: 2, column: 12 }, { line: 2, column: 16 }, []]);
  assert.match(`${found?.message} ${found?.hint}`, /totl.*total/);
});

test("format and dump give text, or reject with the report", async () => {
  assert.equal(await format("print( 1+2 )"), "print(1 + 2)\n");
  const forms = /** @type {const} */ (["ast", "joinir", "mir", "bytecode"]);
  const texts = await Promise.all(forms.map((form) => dump("function twice(n) { return n * 2 }", form)));
  assert.equal(new Set(texts.filter((text) => text.includes("twice"))).size, forms.length);
  const isReport = (/** @type {Error} */ error) => error instanceof CompileError && error.message.includes("main.nyash:1");
  await assert.rejects(format("print("), isReport);
  await assert.rejects(dump("print(", "mir"), isReport);
});

test("arguments of the wrong type are refused", async () => {
  // @ts-expect-error: no source
  await assert.rejects(run(), /the source must be/);
  // @ts-expect-error: not strings
  await assert.rejects(run("", { args: [1] }), /`args` must be/);
  // @ts-expect-error: no such form
  await assert.rejects(dump("", "llvm"), /the form must be/);
});

test("a box that is left out says so when it is used", async () => {
  for (const [use, feature] of [['new SqliteBox(":memory:")', "sqlite"], ['TOMLBox.parse("")', "toml"], ['HttpBox.serve("127.0.0.1:0", fn(request) { null })', "network"], ['TcpBox.listen("127.0.0.1:0")', "network"], ['EncodingBox.decode(new BufferBox(), "latin1")', "encodings"]]) {
    const { stdout } = await run(`try { ${use} } catch (IOError e) { print(e.message()) }`);
    assert.match(stdout, new RegExp(`is left out .* \`${feature}\``));
  }
});

test("the module is at most 1.2 MB gzipped", (t) => {
  const sizes = ["nyash.js", "thread.js", "nyash.wasm"].map((file) => gzipSync(readFileSync(new URL(`../../target/web/${file}`, import.meta.url))));
  const total = Buffer.concat(sizes).length;
  t.diagnostic(`${total} bytes`);
  assert.ok(total <= 1_200_000, `${total} bytes`);
});
