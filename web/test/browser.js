// The built playground, served as `cargo xtask web --serve` does, and the `chromium` on PATH.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export async function start() {
  const executablePath = process.env.PATH?.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  assert.ok(executablePath, "`chromium` is not on PATH");
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const cwd = new URL("..", import.meta.url);
  const server = spawn(process.execPath, ["serve.js", "0"], { cwd, stdio: ["ignore", "pipe", "inherit"] });
  const [said] = await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
  const stop = () => browser.close().finally(() => server.kill());
  const url = /http\S+/.exec(String(said))?.[0] ?? (await stop(), assert.fail("the server did not start"));
  return { browser, url, stop };
}
