// The playground in headless Chromium.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { deflateSync } from "node:zlib";

import { start } from "./browser.js";

/** @typedef {import("playwright-core").Page} Page */

const { browser, url, stop } = await start();
after(stop);

/**
 * Runs a test in a new profile. The page may not fail, or load anything from elsewhere.
 * @param {string} name
 * @param {(page: Page) => Promise<void>} body
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
function onPage(name, body, options) {
  test(name, async (t) => {
    const context = await browser.newContext(options);
    t.after(() => context.close());
    context.setDefaultTimeout(60_000);
    /** @type {string[]} */
    const faults = [];
    context.on("weberror", (error) => faults.push(error.error().message));
    context.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    context.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
    const page = await context.newPage();
    await page.goto(url);
    await body(page);
    assert.deepEqual(faults, []);
  });
}

const editor = (/** @type {Page} */ page) => page.getByRole("textbox", { name: "Program" });
const source = async (/** @type {Page} */ page) => (await page.locator(".cm-line").allTextContents()).join("\n");
const output = async (/** @type {Page} */ page) => (await page.locator("#output").textContent()) ?? "";

/** @type {(page: Page, name: string) => Promise<void>} */
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
/** @type {(page: Page, selector: string, hasText: string | RegExp) => Promise<void>} */
const shows = (page, selector, hasText) => page.locator(selector, { hasText }).waitFor();

/** @type {(page: Page, text: string) => Promise<void>} */
async function type(page, text) {
  await editor(page).press("ControlOrMeta+A");
  await page.keyboard.insertText(text);
}

/** @type {(page: Page, text?: string) => Promise<string>} */
async function run(page, text) {
  if (text !== undefined) await type(page, text);
  await press(page, "Run");
  await shows(page, "#status", /Finished|Failed|Stopped/);
  return output(page);
}

/** @type {(page: Page, x: number, y: number) => Promise<number[]>} */
function pixel(page, x, y) {
  /** @type {(canvas: HTMLCanvasElement, at: { x: number, y: number }) => number[]} */
  const read = (canvas, { x, y }) => [...(canvas.getContext("2d")?.getImageData(x, y, 1, 1).data ?? [])];
  return page.locator("canvas").evaluate(read, { x, y });
}

onPage("the examples run", async (page) => {
  assert.match(await run(page), /^Ann +38.25\n/);
  assert.doesNotMatch(await source(page), /expect:/);
  await page.getByLabel("Example").selectOption("Exact clean-up");
  assert.match(await run(page), /unlock current\nunlock savings\ncaught/);
  await page.getByLabel("Example").selectOption("A drawing");
  assert.equal(await run(page), "256 twigs in blossom\n");
  assert.deepEqual(await pixel(page, 320, 400), [0x5c, 0x40, 0x33, 255]);
});

onPage("source is coloured, and an error is underlined until it is mended", async (page) => {
  await type(page, `local total = 1\nprint("🐈", f"{total}", totl)`);
  assert.equal(await page.locator(".cm-lintRange-error").textContent(), "totl");
  assert.deepEqual(await page.locator(".keyword").allTextContents(), ["local"]);
  assert.deepEqual(await page.locator(".string").allTextContents(), [`"🐈"`, `f"{`, `}"`]);
  await page.locator(".cm-lintRange-error").hover();
  await shows(page, ".cm-diagnostic", "total");
  for (const key of ["ArrowLeft", "ArrowLeft", "a"]) await page.keyboard.press(key);
  await page.locator(".cm-lintRange-error").waitFor({ state: "detached" });
});

onPage("an endless loop shows its output, and stops", async (page) => {
  await type(page, `for n in 0..500 { print(n) }\nloop(true) {}`);
  await press(page, "Run");
  await shows(page, "#output", "499");
  await press(page, "Stop");
  await shows(page, "#status", "Stopped");
  assert.equal(await run(page, "print(6 * 7)"), "42\n");
});

onPage("an endless drawing shows its frames, and a new run takes its place", async (page) => {
  await type(page, `env.canvas.clear("c")\nloop(true) { env.canvas.fillRect("c", 0, 0, 9, 9, "red") }`);
  await press(page, "Run");
  await page.waitForFunction(() => document.querySelector("canvas")?.getContext("2d")?.getImageData(1, 1, 1, 1).data[0]);
  assert.equal(await run(page, "print(6 * 7)"), "42\n");
  assert.equal(await page.locator("canvas").count(), 0);
});

onPage("runaway programs end with a message", async (page) => {
  for (const [text, reason] of Object.entries({
    "function f() { return 1 + f() }\nf()": /StackOverflow[^]*main.nyash:1/,
    "function f(n) { return [n].map(f) }\nf(1)": /StackOverflow/,
    [`print(${"(1 + ".repeat(2000)}`]: /nested too deeply|too much nesting/,
    "loop(true) { print(1) }": /output limit of 20000 writes/,
    'loop(true) { print("x".repeat(5000)) }': /output limit of 1000000 bytes/,
    'local all = []\nloop(true) { all.push("x".repeat(100000)) }': /memory limit/,
    'env.canvas.size("c", 1e9, 1e9)': /at most 4096 by 4096/,
    "for n in 0..99 { env.canvas.clear(n.toString()) }": /at most 4 canvases/,
    'new FileBox().open("a", "r")': /needs files or processes/,
  })) {
    assert.match((await run(page, text)).slice(-5000), reason);
  }
  assert.equal(await run(page, "print(6 * 7)"), "42\n");
});

onPage("a worker has stack for deep calls", async (page) => {
  const calls = "function f(n) { return n == 0 ? 0 : f(n - 1) + 1 }\nprint(f(100000))";
  assert.equal(await run(page, calls), "100000\n");
  const callbacks = "function f(n) { return n == 0 ? 0 : [n - 1].map(f)[0] + 1 }\nprint(f(500))";
  assert.equal(await run(page, callbacks), "500\n");
});

onPage("a drawing has the pixels that it asks for", async (page) => {
  await run(
    page,
    `env.canvas.fillRect("c", 0, 0, 10, 10, "#ff8000")
    env.canvas.size("c", 40, 20)
    env.canvas.fillCircle("c", 20, 10, 4, "blue")
    env.canvas.fillRect("c", 40, 0, -10, 10, "no such colour")`,
  );
  assert.equal(await page.locator("canvas").getAttribute("width"), "40");
  assert.deepEqual(await pixel(page, 5, 5), [255, 128, 0, 255]);
  assert.deepEqual(await pixel(page, 20, 10), [0, 0, 255, 255]);
  assert.deepEqual(await pixel(page, 35, 5), [0, 0, 0, 255]);
  assert.deepEqual(await pixel(page, 5, 15), [0, 0, 0, 0]);
});

onPage("a shared link stays text, waits for Run, and leaves the saved program alone", async (page) => {
  const text = `print("<b id='made'>猫</b>")`;
  await type(page, text);
  await press(page, "Share");
  await shows(page, "#status", "The link is");
  const link = page.url();
  await type(page, "print(1)");
  await page.waitForURL(url);

  const other = await page.context().newPage();
  await other.goto(link);
  await shows(other, "#status", "came from a link");
  assert.equal(await source(other), text);
  // The answer to this comes later than that of a run would.
  await other.getByRole("tab", { name: "AST" }).click();
  await shows(other, "#form", "made");
  assert.equal(await output(other), "");
  assert.equal(await run(other), "<b id='made'>猫</b>\n");
  assert.equal(await other.locator("#made").count(), 0);
  await other.goto(url);
  assert.equal(await source(other), "print(1)");
});

onPage("a damaged or oversized link is refused", async (page) => {
  const link = (/** @type {number} */ size) => deflateSync(" \n".repeat(size / 2)).toString("base64url");
  for (const program of ["%%%", link(100).slice(0, -5), link(1_000_002)]) {
    await page.goto(`${url}#program=${program}`);
    await page.reload();
    await shows(page, "#status", "damaged or too long");
    assert.match(await source(page), /box Account/);
  }
  await page.goto(`${url}#program=${link(1_000_000)}`);
  await shows(page, "#status", "came from a link");
});

onPage("it works by keyboard, and the edit survives a reload", async (page) => {
  await type(page, "function main( args ){print(args,ConsoleBox.readLine())}");
  await page.keyboard.press("Shift+Alt+F");
  await shows(page, "#status", "Formatted");
  await page.reload();
  assert.equal(await source(page), "function main(args) { print(args, ConsoleBox.readLine()) }\n");

  await editor(page).focus();
  for (const key of ["Tab", "Enter", "Tab", "a", "Space", "b", "Tab", "c", "Control+Enter"]) await page.keyboard.press(key);
  await shows(page, "#output", "[a, b] c");
  await page.keyboard.press("Tab");
  const forms = new Set();
  for (const name of ["AST", "JoinIR", "MIR", "Bytecode"]) {
    await page.keyboard.press("ArrowRight");
    assert.equal(await page.getByRole("tab", { selected: true }).textContent(), name);
    await shows(page, "#form", "main");
    forms.add(await page.locator("#form").textContent());
  }
  assert.equal(forms.size, 4);

  await type(page, "print(0); loop(true) {}");
  await page.keyboard.press("Control+Enter");
  await shows(page, "#output", "0");
  await page.keyboard.press("Escape");
  await shows(page, "#status", "Stopped");
});

onPage(
  "it fits a phone, and follows the colour scheme",
  async (page) => {
    await page.getByLabel("Example").selectOption("A drawing");
    await run(page);
    for (const part of await page.locator("button, select, canvas, #editor, #output").all()) {
      const box = await part.boundingBox();
      assert.ok(box && box.x + box.width <= 360 && box.y + box.height <= 640, `${part}`);
    }
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
  },
  { viewport: { width: 360, height: 640 } },
);

onPage("on a page of one's own, the module draws on the canvas of that id", async (page) => {
  const { status, stderr } = await page.evaluate(async (module) => {
    document.body.append(Object.assign(document.createElement("canvas"), { id: "mine" }));
    const { run } = await import(module);
    return run(`env.canvas.fillRect("mine", 600, 400, 9, 9, "lime"); TimeBox.sleep(1); env.canvas.clear("other")`);
  }, `${url}nyash.js`);
  assert.deepEqual(await pixel(page, 604, 404), [0, 255, 0, 255]);
  assert.match(stderr, /no <canvas> with the id "other"/);
  assert.equal(status, 1);
});
