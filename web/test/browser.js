// The built playground, served as `cargo xtask web --serve` does, and a browser from PATH.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox } from "playwright-core";

/** @param {string} command */
function onPath(command) {
  const found = process.env.PATH?.split(delimiter).map((folder) => join(folder, command)).find(existsSync);
  return found ?? assert.fail(`\`${command}\` is not on PATH`);
}

/** @type {Record<string, () => Promise<import("playwright-core").Browser>>} */
const BROWSERS = {
  chromium: () => chromium.launch({ executablePath: onPath("chromium"), args: ["--disable-gpu", "--disable-quic"] }),
  // This channel drives a stock Firefox, through WebDriver BiDi. Its profile has updates, telemetry and safe browsing off.
  firefox: () =>
    firefox.launch({
      channel: "moz-firefox",
      executablePath: onPath("firefox"),
      firefoxUserPrefs: {
        // Playwright never sees a page load that comes from this cache, and turns Chromium's off itself.
        "browser.sessionhistory.max_total_viewers": 0,
        "network.captive-portal-service.enabled": false,
        "services.settings.server": "data:,#remote-settings-dummy/v1",
      },
      // Only with this does a release heed that server, which stands for none. It also aborts rather than connect to another machine.
      env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: "1" },
    }),
};

/** @param {string} name */
export async function start(name) {
  const launch = BROWSERS[name] ?? assert.fail(`the browser must be ${Object.keys(BROWSERS).join(" or ")}, not ${name}`);
  const browser = await launch();
  const cwd = new URL("..", import.meta.url);
  const server = spawn(process.execPath, ["serve.js", "0"], { cwd, stdio: ["ignore", "pipe", "inherit"] });
  const [said] = await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
  const stop = () => browser.close().finally(() => server.kill());
  const url = /http\S+/.exec(String(said))?.[0] ?? (await stop(), assert.fail("the server did not start"));
  return { browser, url, stop };
}
