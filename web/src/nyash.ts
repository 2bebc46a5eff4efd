// Nyash for browsers and Node. The first call loads `nyash.wasm` from beside this file.

import { type Drawing, paintOnPage } from "./canvas.js";
import { type Reply, type Stream, type World, serve } from "./instance.js";
import { serveOnThread } from "./node.js";

export { paint } from "./canvas.js";
export type { Drawing, Stream };

/** A program's text, or the bytes of its file. */
export type Source = string | Uint8Array;

export interface RunOptions {
  /** What `main(args)` receives. */
  args?: readonly string[];
  /** All of the program's input. */
  stdin?: string;
  /** What messages call the source. `main.nyash` by default. */
  name?: string;
  /** The bytes of heap past which the run ends. 512 MiB by default. */
  maxMemory?: number;
  /** The bytes of output, in both streams together, past which the run ends. 64 MiB by default. */
  maxOutput?: number;
  /** Sees each piece of output as it is written. What it throws ends the run, and rejects its promise. */
  onOutput?: (text: string, stream: Stream) => void;
  /** Takes each drawing, in place of the page's `<canvas>` elements. What it throws is raised as an IOError. */
  onDraw?: (drawing: Drawing) => void;
  /** Called every few milliseconds while the program sleeps: the time to show a frame. */
  onIdle?: () => void;
  /** Called up to 50 times a second while the program computes. */
  onBusy?: () => void;
}

export interface RunResult {
  stdout: string;
  stderr: string;
  /** The exit status, from 0 to 255. A compile error, an uncaught error or a limit gives 1. */
  status: number;
}

/** Both count from 1, and a column counts Unicode code points. */
export interface Position {
  line: number;
  column: number;
}

export interface Diagnostic {
  severity: "error" | "warning";
  message: string;
  hint: string | null;
  start: Position;
  /** Just past the fault. */
  end: Position;
}

export type Form = "ast" | "joinir" | "mir" | "bytecode";

/** The source has mistakes. The message is the report that the `nyash` command would print. */
export class CompileError extends Error {
  override name = "CompileError";
}

const DEFAULT_NAME = "main.nyash";
const MIB = 1 << 20;

const request = globalThis.process?.versions?.node ? serveOnThread : serve;

class OutputLimit extends Error {}

/** Runs a program to its end. In a browser it blocks the calling thread, so call it in a worker to be able to stop it. */
export async function run(source: Source, options: RunOptions = {}): Promise<RunResult> {
  const { args = [], stdin = "", name = DEFAULT_NAME, maxMemory = 512 * MIB, maxOutput = 64 * MIB } = options;
  expect(Array.isArray(args) && args.every(isString), "`args` must be an array of strings");
  expect(isString(stdin) && isString(name), "`stdin` and `name` must be strings");
  expect([maxMemory, maxOutput].every((bytes) => typeof bytes === "number" && bytes >= 0), "a limit must be a number of bytes");

  const result = { stdout: "", stderr: "", status: 1 };
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let written = 0;
  let isInCallback = false;
  const emit = (text: string, stream: Stream) => {
    result[stream] += text;
    isInCallback = true;
    options.onOutput?.(text, stream);
    isInCallback = false;
  };
  const world: World = {
    output(stream, bytes) {
      written += bytes.length;
      if (written > maxOutput) throw new OutputLimit(`the output limit of ${maxOutput} bytes was passed`);
      emit(decoder.decode(bytes), stream);
    },
    draw: options.onDraw ?? paintOnPage,
    idle: () => options.onIdle?.(),
    busy: () => options.onBusy?.(),
  };

  let reply: Reply<number>;
  try {
    reply = await request(checked(source), { action: "run", name, args, stdin, maxMemory }, world);
  } catch (error) {
    // A full stack may first show in the listener.
    const reason = isInCallback && !isOverflow(error) ? undefined : explain(error);
    if (reason === undefined) throw error;
    reply = { error: `error: ${reason}\n` };
  }
  if ("error" in reply) emit(reply.error, "stderr");
  else result.status = reply.value;
  return result;
}

/** The first 100 compile errors. Nothing runs. */
export function check(source: Source): Promise<Diagnostic[]> {
  return ask(source, "check");
}

/** The source in the standard style. Rejects with a {@link CompileError} if it has syntax errors. */
export function format(source: Source): Promise<string> {
  return ask(source, "format");
}

/** One of the compiler's forms of the program. Rejects with a {@link CompileError} if it has mistakes. */
export async function dump(source: Source, form: Form): Promise<string> {
  expect(["ast", "joinir", "mir", "bytecode"].includes(form), "the form must be `ast`, `joinir`, `mir` or `bytecode`");
  return ask(source, `dump ${form}`);
}

async function ask<T>(source: Source, action: string): Promise<T> {
  // Only a panic writes anything.
  let panic = "";
  const output: World["output"] = (_, bytes) => void (panic += new TextDecoder().decode(bytes));
  const world: World = { output, draw() {}, idle() {}, busy() {} };
  const reply = await request<T>(checked(source), { action, name: DEFAULT_NAME }, world).catch((error) => {
    const reason = explain(error);
    throw reason === undefined ? error : new Error(panic + reason, { cause: error });
  });
  if ("error" in reply) throw new CompileError(reply.error);
  return reply.value;
}

/** Why an instance was abandoned, if the program is the cause. */
function explain(error: unknown): string | undefined {
  if (error instanceof OutputLimit) return error.message;
  if (!(error instanceof Error)) return undefined;
  if (error.name === "RuntimeError") return `out of memory, or a fault in Nyash (${error.message})`;
  return isOverflow(error) ? "StackOverflow: too much nesting for the JavaScript engine's stack" : undefined;
}

function isOverflow(error: unknown): boolean {
  // The second is Firefox's.
  return error instanceof Error && /call stack size|too much recursion/.test(error.message);
}

function checked(source: Source): Source {
  expect(isString(source) || source instanceof Uint8Array, "the source must be a string or a Uint8Array");
  return source;
}

function isString(value: unknown): value is string {
  return typeof value === "string";
}

function expect(holds: boolean, rule: string): void {
  if (!holds) throw new TypeError(rule);
}
