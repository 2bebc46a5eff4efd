// The thread that `node.ts` starts.

import { type MessagePort, parentPort, receiveMessageOnPort } from "node:worker_threads";
import { serve } from "./instance.js";
import type { Event } from "./node.js";

/** How far the output may run ahead of its reader, in bytes, and what a message counts for besides its text. */
const MAX_BACKLOG = 1 << 20;
const MESSAGE_SIZE = 1 << 10;

const port = parentPort as MessagePort;

port.on("message", async ({ source, fields, signal }) => {
  let backlog = 0;
  const tell = (event: Event): string | undefined => {
    port.postMessage(event);
    if (!event.waits) return undefined;
    while (Atomics.exchange(signal as Int32Array, 0, 0) === 0) Atomics.wait(signal, 0, 0);
    backlog = 0;
    return receiveMessageOnPort(port)?.message;
  };
  const reply = await serve(source, fields, {
    output(stream, bytes) {
      backlog += MESSAGE_SIZE + bytes.length;
      // A view would take all of the module's memory with it.
      tell({ kind: "output", stream, bytes: bytes.slice(), waits: backlog > MAX_BACKLOG });
    },
    draw(drawing) {
      const refusal = tell({ kind: "draw", drawing, waits: true });
      if (refusal !== undefined) throw new Error(refusal);
    },
    idle: () => void tell({ kind: "idle" }),
    busy: () => void tell({ kind: "busy" }),
  });
  tell({ kind: "reply", reply });
});
