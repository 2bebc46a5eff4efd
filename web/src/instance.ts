// The boundary with `crates/wasm`. Each request gets a new instance of the module, which is compiled once.

import type { Drawing } from "./canvas.js";
import { builtin } from "./builtin.js";
import { zoneOffset } from "./zones.js";

export type Stream = "stdout" | "stderr";

/** What a running program reaches. An exception from `draw` is raised in the program; any other ends the request. */
export interface World {
  output(stream: Stream, bytes: Uint8Array): void;
  draw(drawing: Drawing): void;
  idle(): void;
  busy(): void;
}

export type Reply<T> = { value: T } | { error: string };

interface Exports {
  memory: WebAssembly.Memory;
  nyash_serve(): void;
}

/** The least milliseconds between two calls of `busy`. */
const BUSY_INTERVAL = 20;

const encoder = new TextEncoder();
const decoder = new TextDecoder();
let compiled: Promise<WebAssembly.Module> | undefined;

/** Bundlers know this form, and take the file along. */
export const moduleUrl = () => new URL("nyash.wasm", import.meta.url);

async function compile(): Promise<WebAssembly.Module> {
  const url = moduleUrl();
  if (url.protocol === "file:") {
    const { readFile } = await builtin("node:fs/promises");
    return WebAssembly.compile(await readFile(url));
  }
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot load ${url}: status ${response.status}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

export async function serve<T>(source: string | Uint8Array, fields: object, world: World): Promise<Reply<T>> {
  // JSON would carry half a surrogate pair, which is no text to Rust.
  const whole = (_: string, value: unknown) => (typeof value === "string" ? value.replace(/\p{Cs}/gu, "\uFFFD") : value);
  const queue = [typeof source === "string" ? encoder.encode(source) : source, encoder.encode(JSON.stringify(fields, whole))];
  let reply: Reply<T> = { error: "internal error: no reply\n" };
  let busyAt = performance.now();

  // Addresses past 2 GiB arrive as negative numbers.
  const view = (at: number, length?: number) => new Uint8Array(exports.memory.buffer, at >>> 0, length);
  const json = (at: number, length: number) => JSON.parse(decoder.decode(view(at, length)));
  const nyash = {
    next_length: () => queue[0]?.length,
    take_next: (into: number) => view(into).set(queue.shift() ?? []),
    reply: (at: number, length: number) => void (reply = json(at, length)),
    output: (isError: number, at: number, length: number) => world.output(isError ? "stderr" : "stdout", view(at, length)),
    draw(at: number, length: number) {
      try {
        world.draw(json(at, length));
        return true;
      } catch (error) {
        queue.push(encoder.encode(error instanceof Error ? error.message : String(error)));
        return false;
      }
    },
    unix_milliseconds: () => Date.now(),
    monotonic_milliseconds: () => performance.now(),
    zone_offset: (at: number, length: number, seconds: number) => zoneOffset(decoder.decode(view(at, length)), seconds),
    wait(milliseconds: number) {
      world.idle();
      block(milliseconds);
    },
    busy() {
      if (performance.now() - busyAt < BUSY_INTERVAL) return;
      world.busy();
      busyAt = performance.now();
    },
    random_seed: () => crypto.getRandomValues(new BigInt64Array(1))[0],
  };

  compiled ??= compile().catch((error) => {
    compiled = undefined;
    throw error;
  });
  const exports = (await WebAssembly.instantiate(await compiled, { nyash })).exports as unknown as Exports;
  exports.nyash_serve();
  return reply;
}

let never: Int32Array | undefined;

/** A page's own thread may not block. There this returns at once, and the module asks until the time has passed. */
function block(milliseconds: number): void {
  if (typeof document !== "undefined") return;
  // Unlike `new SharedArrayBuffer`, this needs no special headers from the server.
  never ??= new Int32Array(new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true }).buffer);
  Atomics.wait(never, 0, 0, milliseconds);
}
