// The worker, where all of Nyash runs. A running program never gives way to messages, so the page cannot ask it to slow
// down: this side bounds what it sends. Output has a limit, and drawings leave as whole frames, a few times a second.

import { DEFAULT_SIZE, type Drawing, paint, pixels } from "../canvas.js";
import { type Stream, check, dump, format, run } from "../nyash.js";
import type { Job, Message, Request } from "./messages.js";

const MAX_MEMORY = 256 << 20;
const MAX_OUTPUT = 1_000_000;
const MAX_WRITES = 20_000;
const MAX_CANVASES = 4;
/** Milliseconds between frames while the program sleeps, and while it draws, when a frame may be half done. */
const IDLE_FRAME = 15;
const BUSY_FRAME = 200;

function send(message: Message, transfer: Transferable[] = []): void {
  postMessage(message, { transfer });
}

class Canvases {
  private readonly contexts = new Map<string, OffscreenCanvasRenderingContext2D>();
  private readonly changed = new Set<string>();
  private sentAt = -Infinity;

  draw(drawing: Drawing): void {
    paint(this.contexts.get(drawing.canvas) ?? this.add(drawing.canvas), drawing);
    this.changed.add(drawing.canvas);
    this.sendAfter(BUSY_FRAME);
  }

  /** Sends what has changed, if the last frame is that old. */
  sendAfter(milliseconds: number): void {
    if (this.changed.size === 0 || performance.now() - this.sentAt < milliseconds) return;
    for (const [canvas, context] of this.contexts) {
      if (!this.changed.delete(canvas)) continue;
      const image = pixels(context);
      send({ kind: "frame", canvas, pixels: image }, image ? [image.data.buffer] : []);
    }
    this.sentAt = performance.now();
  }

  private add(id: string): OffscreenCanvasRenderingContext2D {
    if (this.contexts.size === MAX_CANVASES) throw new Error(`the playground shows at most ${MAX_CANVASES} canvases`);
    const context = new OffscreenCanvas(...DEFAULT_SIZE).getContext("2d", { willReadFrequently: true });
    if (!context) throw new Error("this browser has no canvas for workers");
    this.contexts.set(id, context);
    return context;
  }
}

async function runJob({ source, args, stdin }: Job): Promise<number> {
  const canvases = new Canvases();
  let writes = 0;
  const onOutput = (text: string, stream: Stream) => {
    if (++writes > MAX_WRITES) throw new Error(`error: the output limit of ${MAX_WRITES} writes was passed\n`);
    send({ kind: "output", text, stream });
  };
  const onDraw = (drawing: Drawing) => canvases.draw(drawing);
  const onIdle = () => canvases.sendAfter(IDLE_FRAME);
  const limits = { maxMemory: MAX_MEMORY, maxOutput: MAX_OUTPUT };
  try {
    return (await run(source, { args, stdin, ...limits, onOutput, onDraw, onIdle })).status;
  } finally {
    canvases.sendAfter(0);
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
