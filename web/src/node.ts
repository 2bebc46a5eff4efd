// Under Node, requests are served one by one on a thread, `thread.ts`. WebAssembly's calls take the JavaScript engine's
// stack, whose usual megabyte is too little for the nesting that the language allows, and only a new thread can have more.

import type { Worker } from "node:worker_threads";
import { builtin } from "./builtin.js";
import type { Drawing } from "./canvas.js";
import { type Reply, type Stream, type World, moduleUrl } from "./instance.js";

/** What the thread says. Where it `waits`, it blocks until it has been sent an answer and its signal is set. */
export type Event = { waits?: boolean } & (
  | { kind: "output"; stream: Stream; bytes: Uint8Array }
  | { kind: "draw"; drawing: Drawing }
  | { kind: "idle" | "busy" }
  | { kind: "reply"; reply: Reply<unknown> }
);

const STACK_MEGABYTES = 64;

let idle: Worker | undefined;
let turn: Promise<unknown> = Promise.resolve();

export function serveOnThread<T>(source: string | Uint8Array, fields: object, world: World): Promise<Reply<T>> {
  const reply = turn.then(() => exchange(source, fields, world));
  turn = reply.catch(() => {});
  return reply as Promise<Reply<T>>;
}

async function exchange(source: string | Uint8Array, fields: object, world: World): Promise<Reply<unknown>> {
  const { Worker } = await builtin("node:worker_threads");
  const options = { execArgv: [], resourceLimits: { stackSizeMb: STACK_MEGABYTES } };
  // With `import.meta.url` here, a bundler for browsers would take the thread along.
  const thread = idle ?? new Worker(new URL("thread.js", moduleUrl()), options);
  const signal = new Int32Array(new SharedArrayBuffer(4));
  idle = undefined;

  const reply = new Promise<Reply<unknown>>((resolve, reject) => {
    const fail = (error: unknown) => {
      void thread.removeAllListeners("message").terminate();
      reject(error);
    };
    thread.on("error", fail).on("message", (event: Event) => {
      if (event.kind === "reply") {
        idle = thread.off("error", fail).removeAllListeners("message");
        thread.unref();
        return resolve(event.reply);
      }
      let refusal: string | undefined;
      try {
        if (event.kind === "output") world.output(event.stream, event.bytes);
        else if (event.kind === "draw") world.draw(event.drawing);
        else world[event.kind]();
      } catch (error) {
        if (event.kind !== "draw") return fail(error);
        refusal = error instanceof Error ? error.message : String(error);
      }
      if (!event.waits) return;
      thread.postMessage(refusal);
      Atomics.store(signal, 0, 1);
      Atomics.notify(signal, 0);
    });
  });
  thread.ref();
  thread.postMessage({ source, fields, signal });
  return reply;
}
