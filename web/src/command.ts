#!/usr/bin/env node
// `command.js FILE [ARGS...]` runs a program on the module, with no input. The benchmarks use it.

import { readFileSync } from "node:fs";
import { type Stream, run } from "./nyash.js";

const [name, ...args] = process.argv.slice(2);
if (name === undefined) {
  console.error("usage: command.js FILE [ARGS...]");
  process.exit(2);
}
const onOutput = (text: string, stream: Stream) => void process[stream].write(text);
run(readFileSync(name), { name, args, onOutput }).then(({ status }) => (process.exitCode = status));
