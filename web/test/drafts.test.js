// The playground never loses what the user has typed.

import assert from "node:assert/strict";

import { editor, insert, onPage, press, shows, source, type, url } from "./page.js";

/** @typedef {import("playwright-core").Page} Page */

const DRAFT = `print("mine")`;
/** A link in the form of version 0.1.0, to `print( "猫" )`. */
const LINK = `${url}#program=eJwrKMrMK9FQUHres1pJQRMAKR0FIQ`;

/** @type {(page: Page, title: string) => Promise<unknown>} */
const choose = (page, title) => page.getByLabel("Example").selectOption(title);

/** @type {(page: Page, address?: string) => Promise<Page>} */
async function newTab(page, address = url) {
  const tab = await page.context().newPage();
  await tab.goto(address);
  return tab;
}

/** @type {(page: Page) => Promise<string[]>} The drafts that a new tab offers. */
async function drafts(page) {
  const tab = await newTab(page);
  const texts = [];
  for (const title of await tab.locator("option", { hasText: "Your program" }).allTextContents()) {
    await choose(tab, title);
    texts.push(await source(tab));
  }
  await tab.close();
  return texts;
}

onPage("the draft and the links of version 0.1.0 open whole", async (page) => {
  const text = `// 猫 🐈\n\n\tprint("a")  \n`;
  await page.evaluate((text) => localStorage.setItem("nyash-playground-program", text), text);
  assert.equal(await source(await newTab(page)), text);
  await page.goto(LINK);
  await shows(page, "#status", "came from a link");
  assert.equal(await source(page), `print( "猫" )`);
});

onPage("Format or a key in a link starts another draft", async (page) => {
  await type(page, DRAFT);
  await page.goto(LINK);
  await shows(page, "#status", "came from a link");
  await press(page, "Format");
  await shows(page, "#status", "Your program 2");

  const other = await newTab(page, LINK);
  await shows(other, "#status", "came from a link");
  await editor(other).press("x");
  await other.reload();
  assert.equal(await source(other), `xprint( "猫" )`);
  assert.deepEqual(await drafts(page), [DRAFT, `print("猫")\n`, `xprint( "猫" )`]);
  assert.equal(await source(await newTab(page)), DRAFT);
  await page.goBack();
  await shows(page, ".cm-line", "mine");
});

onPage("an edit of an example starts another draft, and emptying that deletes it", async (page) => {
  await type(page, DRAFT);
  await choose(page, "Delegation");
  await type(page, "print(1");
  await insert(page, "2)");
  assert.deepEqual(await drafts(page), [DRAFT, "print(12)"]);
  for (const key of ["ControlOrMeta+A", "Delete"]) await editor(page).press(key);
  assert.deepEqual(await drafts(page), [DRAFT]);
  await choose(page, "Your program");
  assert.equal(await source(page), DRAFT);
});

onPage("Undo does not reach from one program into another", async (page) => {
  await type(page, DRAFT);
  for (const title of ["Boxes", "Delegation", "Your program"]) {
    await choose(page, title);
    for (const key of ["ControlOrMeta+z", "ControlOrMeta+z", "ControlOrMeta+y"]) await editor(page).press(key);
    assert.equal(await page.getByLabel("Example").inputValue(), title);
  }
  assert.deepEqual(await drafts(page), [DRAFT]);
});

onPage("two tabs each keep their own text", async (page) => {
  const early = await newTab(page);
  await type(page, DRAFT);
  await early.locator("option", { hasText: "Your program" }).waitFor({ state: "attached" });
  await type(early, "print(1)");
  const late = await newTab(page);
  assert.equal(await source(late), DRAFT);
  await type(late, "print(2)");
  await shows(page, "#status", "Another tab");

  for (const [tab, text] of new Map([[page, DRAFT], [early, "print(1)"], [late, "print(2)"]])) {
    await tab.reload();
    assert.equal(await source(tab), text);
  }
  assert.deepEqual(await drafts(page), ["print(2)", "print(1)", DRAFT]);
});

onPage("a tab that has missed a change does not write over it", async (page) => {
  await type(page, DRAFT);
  // A page is not told of its own writes.
  await page.evaluate(() => localStorage.setItem("nyash-playground-program", "print(1)"));
  await type(page, "print(2)");
  assert.deepEqual(await drafts(page), ["print(1)", "print(2)"]);
});

onPage("what cannot be stored lasts as long as the page, which asks before it closes", async (page) => {
  await page.evaluate(() => {
    Storage.prototype.setItem = () => {
      throw new DOMException("full", "QuotaExceededError");
    };
  });
  await editor(page).click();
  await type(page, DRAFT);
  await shows(page, "#status", "cannot save");
  await choose(page, "Boxes");
  await choose(page, "Your program");
  assert.equal(await source(page), DRAFT);
  // It leaves by a reload, since Chromium may crash when a tab that refused to close is closed for good.
  const leave = () => void setTimeout(() => location.reload());
  const [dialog] = await Promise.all([page.waitForEvent("dialog"), page.evaluate(leave)]);
  assert.equal(dialog.type(), "beforeunload");
  await dialog.dismiss();
  assert.equal(await source(page), DRAFT);
});
