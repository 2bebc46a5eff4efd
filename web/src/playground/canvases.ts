// The worker's canvases, and when the page gets to see them.
//
// A picture is finished when the program sleeps or ends, and then leaves as a whole frame. One that is still unfinished
// after a while is shown as it is. The worker notices that only when the program draws or the VM reports, which in a
// long library call neither does. So the first drawings after each frame are also sent one by one, for the page to carry
// out if no frame follows in time.

import { DEFAULT_SIZE, type Drawing, paint, pixels } from "../canvas.js";
import type { Progress } from "./messages.js";

const MAX_CANVASES = 4;
/** The least milliseconds between finished frames. */
const FRAME = 15;
/**
 * `patience` is the milliseconds until an unfinished picture is shown, which in an animation would be a flash.
 * `drawings` is how many are sent for each frame; with more, the page could fall behind.
 */
const STILL = { patience: 200, drawings: 2000 };
const ANIMATION = { patience: 1000, drawings: 200 };

export class Canvases {
  private readonly contexts = new Map<string, OffscreenCanvasRenderingContext2D>();
  private readonly changed = new Set<string>();
  private sentAt = -Infinity;
  private sentDrawings = 0;
  private pace = STILL;
  /** When the picture that is being drawn is to be shown at the latest. */
  private dueAt = Infinity;

  constructor(private readonly send: (progress: Progress, transfer?: Transferable[]) => void) {}

  draw(drawing: Drawing): void {
    paint(this.contexts.get(drawing.canvas) ?? this.add(drawing.canvas), drawing);
    if (this.changed.size === 0) this.dueAt = performance.now() + this.pace.patience;
    this.changed.add(drawing.canvas);
    if (this.sentDrawings++ < this.pace.drawings) this.send({ kind: "drawing", drawing, patience: this.pace.patience });
    this.busy();
  }

  busy(): void {
    if (performance.now() >= this.dueAt) this.sendFrames();
  }

  idle(): void {
    if (this.contexts.size > 0) this.pace = ANIMATION;
    if (performance.now() - this.sentAt >= FRAME) this.sendFrames();
  }

  /** Sends what has changed. */
  sendFrames(): void {
    if (this.changed.size === 0) return;
    for (const [canvas, context] of this.contexts) {
      if (!this.changed.delete(canvas)) continue;
      const image = pixels(context);
      this.send({ kind: "frame", canvas, pixels: image }, image ? [image.data.buffer] : []);
    }
    this.sentAt = performance.now();
    this.sentDrawings = 0;
    this.dueAt = Infinity;
  }

  private add(id: string): OffscreenCanvasRenderingContext2D {
    if (this.contexts.size === MAX_CANVASES) throw new Error(`the playground shows at most ${MAX_CANVASES} canvases`);
    const context = new OffscreenCanvas(...DEFAULT_SIZE).getContext("2d", { willReadFrequently: true });
    if (!context) throw new Error("this browser has no canvas for workers");
    this.contexts.set(id, context);
    return context;
  }
}
