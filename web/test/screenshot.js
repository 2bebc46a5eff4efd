// `node test/screenshot.js` takes docs/images/playground.png again.

import { fileURLToPath } from "node:url";
import { start } from "./browser.js";

const { browser, url, stop } = await start("chromium");
try {
  const page = await browser.newPage({ viewport: { width: 1360, height: 850 } });
  await page.goto(url);
  await page.getByLabel("Example").selectOption("A drawing");
  await page.getByRole("button", { name: "Run" }).click();
  await page.getByText("Finished").waitFor();
  await page.screenshot({ path: fileURLToPath(new URL("../../docs/images/playground.png", import.meta.url)) });
} finally {
  await stop();
}
