// What the playground's tests do on its page. A file that imports this has a browser until its tests end:
// Chromium, or the one that its argument `--browser` names.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { parseArgs } from "node:util";

import { start } from "./browser.js";

/** @typedef {import("playwright-core").Page} Page */

const { values } = parseArgs({ options: { browser: { type: "string", default: "chromium" } } });
const { browser, url, stop } = await start(values.browser);
after(stop);
export { url };
export const isFirefox = values.browser === "firefox";

/**
 * Runs a test in a new profile. The page may not fail, or load anything from elsewhere.
 * @param {string} name
 * @param {(page: Page, t: import("node:test").TestContext) => Promise<void>} body
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export function onPage(name, body, options) {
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
    await body(page, t);
    assert.deepEqual(faults, []);
  });
}

export const editor = (/** @type {Page} */ page) => page.getByRole("textbox", { name: "Program" });
export const source = async (/** @type {Page} */ page) => (await page.locator(".cm-line").allTextContents()).join("\n");
export const output = async (/** @type {Page} */ page) => (await page.locator("#output").textContent()) ?? "";

/** @type {(page: Page, name: string) => Promise<void>} */
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
/** @type {(page: Page, selector: string, hasText: string | RegExp) => Promise<void>} */
export const shows = (page, selector, hasText) => page.locator(selector, { hasText }).waitFor();

/**
 * In Firefox, Playwright's own `insertText` only edits the DOM, and leaves a line break of the selection behind.
 * @type {(page: Page, text: string) => Promise<unknown>}
 */
export const insert = (page, text) => page.evaluate((text) => document.execCommand("insertText", false, text), text);

/** @type {(page: Page, text: string) => Promise<void>} */
export async function type(page, text) {
  await editor(page).press("ControlOrMeta+A");
  await insert(page, text);
}

/** @type {(page: Page, text?: string) => Promise<string>} */
export async function run(page, text) {
  if (text !== undefined) await type(page, text);
  await press(page, "Run");
  await shows(page, "#status", /Finished|Failed|Stopped/);
  return output(page);
}

/** @type {(page: Page, x: number, y: number) => Promise<number[]>} */
export function pixel(page, x, y) {
  /** @type {(canvas: HTMLCanvasElement, at: { x: number, y: number }) => number[]} */
  const read = (canvas, { x, y }) => [...(canvas.getContext("2d")?.getImageData(x, y, 1, 1).data ?? [])];
  return page.locator("canvas").evaluate(read, { x, y });
}
