// The playground in a headless browser.

import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { deflateSync } from "node:zlib";
import { build } from "esbuild";

import { editor, isFirefox, onPage, output, pixel, press, run, shows, source, type, url } from "./page.js";

const PHONE = { viewport: { width: 360, height: 640 }, hasTouch: true };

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

onPage("an animation shows only finished frames, however long it sleeps", async (page) => {
  await page.evaluate(() => {
    const show = CanvasRenderingContext2D.prototype.putImageData;
    /** @type {(this: CanvasRenderingContext2D, image: ImageData, x: number, y: number) => void} */
    CanvasRenderingContext2D.prototype.putImageData = function (image, x, y) {
      document.body.dataset.frames = `${document.body.dataset.frames ?? ""}${image.data[3] ? "#" : "-"}`;
      show.bind(this)(image, x, y);
    };
  });
  await run(page, `for n in 0..6 { env.canvas.clear("c"); env.canvas.fillRect("c", 0, 0, 9, 9, "red"); TimeBox.sleep(250) }`);
  assert.match((await page.locator("body").getAttribute("data-frames")) ?? "", /^##+$/);
});

onPage("shapes show during a long computation", async (page) => {
  const many = `for n in 0..5000 { env.canvas.fillRect("c", 0, 0, 9, 9, "blue") }`;
  for (const [before, computation] of [
    ["", "loop(true) {}"],
    [many, "loop(true) {}"],
    [many, `local all = "x".repeat(9000).split("")\nall.forEach(fn(a) { all.forEach(fn(b) { all.forEach(fn(c) {}) }) })`],
    [`env.canvas.clear("c"); TimeBox.sleep(20)`, "loop(true) {}"],
    ["", `local text = "é".repeat(5000000)\nloop(true) { text.toUpperCase() }`],
  ]) {
    await type(page, `env.canvas.size("c", 50, 50)\n${before}\nenv.canvas.fillRect("c", 0, 0, 9, 9, "red")\n${computation}`);
    await press(page, "Run");
    await page.waitForFunction(() => document.querySelector("canvas")?.getContext("2d")?.getImageData(1, 1, 1, 1).data[0]);
    assert.equal(await page.locator("canvas").getAttribute("width"), "50");
    await press(page, "Stop");
  }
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
  for (const key of ["ControlOrMeta+A", "x"]) await editor(page).press(key);
  assert.equal(await source(page), "x");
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

onPage("it follows the colour scheme", async (page, t) => {
  if (isFirefox) return t.skip("Firefox has no command to emulate one");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
});

onPage(
  "it fits a phone",
  async (page) => {
    await page.getByLabel("Example").selectOption("A drawing");
    await run(page);
    for (const part of await page.locator("a, button, select, canvas, #editor, #output").all()) {
      const box = await part.boundingBox();
      assert.ok(box && box.x + box.width <= 360 && box.y + box.height <= 640, `${part}`);
    }
  },
  PHONE,
);

onPage(
  "on a phone, an error's tooltip leaves the buttons free",
  async (page) => {
    await type(page, `print(a_name_that_is_long_and_unknown)\nlocal a_name_that_is_long_and_unknwon = 1`);
    await page.locator(".cm-lintRange-error").hover();
    await shows(page, ".cm-diagnostic", "a_name");
    const [tip, frame] = [await page.locator(".cm-tooltip-hover").boundingBox(), await page.locator("#editor").boundingBox()];
    assert.ok(tip && frame && tip.y >= frame.y && tip.x >= 0 && tip.x + tip.width <= 360, JSON.stringify({ tip, frame }));
  },
  PHONE,
);

onPage(
  "on a phone, the first line of an error stays in sight",
  async (page) => {
    const deep = "function f(n) { return n == 0 ? 1 / 0 : g(n) }\nfunction g(n) { return f(n - 1) }\nf(15)";
    for (const text of [
      deep,
      `for n in 0..50 { print(n); env.console.warn(n) }\nenv.canvas.clear("c")\n${deep}`,
      "print(one)\nprint(two)\nprint(three)\nprint(four)",
    ]) {
      await run(page, text);
      const [offset, height] = await page.locator("#output").evaluate(async (pane) => {
        await new Promise(requestAnimationFrame);
        const written = /** @type {Text} */ (pane.lastChild?.firstChild);
        const start = new Range();
        start.setStart(written, written.data.indexOf("error"));
        start.setEnd(written, start.startOffset + 1);
        return [start.getBoundingClientRect().top - pane.getBoundingClientRect().top, pane.clientHeight];
      });
      assert.ok(Number(offset) >= 0 && Number(offset) + 16 <= Number(height), `${offset} of ${height} for ${text}`);
    }
  },
  PHONE,
);

onPage("the page leads to the tour, whose examples open in it and run", async (page) => {
  await page.getByRole("link", { name: "Tour" }).click();
  await shows(page, "h1", "A tour of Nyash");
  await page.getByRole("link", { name: "The library" }).click();
  await shows(page, "h3", "StringBox");
  await page.goBack();
  await page.getByRole("link", { name: "Open in the playground" }).first().click();
  await shows(page, "#status", "came from a link");
  const expected = [...(await source(page)).matchAll(/\/\/ expect: (.*)/g)].map(([, line]) => `${line}\n`);
  assert.ok(expected.length > 0);
  assert.equal(await run(page), expected.join(""));
});

onPage("the module can be bundled for a browser", async (page) => {
  const resolveDir = fileURLToPath(new URL("../../target/web", import.meta.url));
  const stdin = { contents: `export { run } from "./nyash.js"`, resolveDir };
  const bundle = await build({ stdin, bundle: true, platform: "browser", format: "esm", minify: true, write: false });
  assert.deepEqual(bundle.warnings, []);
  await page.route("**/bundle.js", (route) => route.fulfill({ contentType: "text/javascript", body: bundle.outputFiles[0]?.text }));
  const { stdout } = await page.evaluate(async (module) => (await import(module)).run("print(6 * 7)"), `${url}bundle.js`);
  assert.equal(stdout, "42\n");
});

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
