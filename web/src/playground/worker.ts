// The worker, where all of Nyash runs. A running program never gives way to messages, so the page cannot ask it to slow
// down: this side bounds what it sends. Output has a limit, and `canvases.ts` rations the pictures.

import { type Drawing, type Stream, check, dump, format, run } from "../nyash.js";
import { Canvases } from "./canvases.js";
import type { Job, Message, Request } from "./messages.js";

const MAX_MEMORY = 256 << 20;
const MAX_OUTPUT = 1_000_000;
const MAX_WRITES = 20_000;

function send(message: Message, transfer: Transferable[] = []): void {
  postMessage(message, { transfer });
}

async function runJob({ source, args, stdin }: Job): Promise<number> {
  const canvases = new Canvases(send);
  let writes = 0;
  const onOutput = (text: string, stream: Stream) => {
    if (++writes > MAX_WRITES) throw new Error(`error: the output limit of ${MAX_WRITES} writes was passed\n`);
    send({ kind: "output", text, stream });
  };
  const onDraw = (drawing: Drawing) => canvases.draw(drawing);
  const onIdle = () => canvases.idle();
  const onBusy = () => canvases.busy();
  const limits = { maxMemory: MAX_MEMORY, maxOutput: MAX_OUTPUT };
  try {
    return (await run(source, { args, stdin, ...limits, onOutput, onDraw, onIdle, onBusy })).status;
  } finally {
    canvases.sendFrames();
  }
}

function answer({ name, args }: Request): Promise<unknown> {
  switch (name) {
    case "run":
      return runJob(...args);
    case "check":
      return check(...args);
    case "format":
      return format(...args);
    case "dump":
      return dump(...args);
  }
}

let turn = Promise.resolve();
addEventListener("message", ({ data }: MessageEvent<Request>) => {
  turn = turn
    .then(() => answer(data))
    .then(
      (value) => send({ kind: "answer", value }),
      (error: Error) => send({ kind: "failure", reason: error.message }),
    );
});
