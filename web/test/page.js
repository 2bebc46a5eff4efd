// What the playground's tests do on its page. A file that imports this has a browser until its tests end.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { start } from "./browser.js";

/** @typedef {import("playwright-core").Page} Page */

const { browser, url, stop } = await start();
after(stop);
export { url };

/**
 * Runs a test in a new profile. The page may not fail, or load anything from elsewhere.
 * @param {string} name
 * @param {(page: Page) => Promise<void>} body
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
    await body(page);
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

/** @type {(page: Page, text: string) => Promise<void>} */
export async function type(page, text) {
  await editor(page).press("ControlOrMeta+A");
  await page.keyboard.insertText(text);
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
