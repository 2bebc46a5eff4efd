// What a run shows: text and pictures, gathered as they come and put on the page once a frame.

import { DEFAULT_SIZE, type Drawing, paint } from "../canvas.js";
import type { Stream } from "../nyash.js";
import type { Progress } from "./messages.js";

export class Output {
  private pieces: { text: string; stream: Stream }[] = [];
  /** The length of the last write, if that went to stderr. */
  private reportLength = 0;
  private readonly frames = new Map<string, ImageData | undefined>();
  /** The drawings since the last frame of their canvas, which are carried out here if the next one is late. */
  private drawings: Drawing[] = [];
  private drawingTimer: number | undefined;
  private readonly canvases = new Map<string, HTMLCanvasElement>();
  private isScheduled = false;

  constructor(
    private readonly text: HTMLElement,
    private readonly pictures: HTMLElement,
  ) {}

  clear(): void {
    this.pieces = [];
    this.reportLength = 0;
    this.frames.clear();
    this.keepDrawings([]);
    this.canvases.clear();
    this.text.replaceChildren();
    this.pictures.replaceChildren();
  }

  add(progress: Progress): void {
    if (progress.kind === "drawing") {
      this.drawings.push(progress.drawing);
      this.drawingTimer ??= window.setTimeout(() => this.showDrawings(), progress.patience);
      return;
    }
    if (progress.kind === "frame") {
      this.frames.set(progress.canvas, progress.pixels);
      this.keepDrawings(this.drawings.filter(({ canvas }) => canvas !== progress.canvas));
    } else {
      const last = this.pieces.at(-1);
      this.reportLength = progress.stream === "stderr" ? progress.text.length : 0;
      if (last?.stream === progress.stream) last.text += progress.text;
      else this.pieces.push(progress);
    }
    if (!this.isScheduled) requestAnimationFrame(() => this.show());
    this.isScheduled = true;
  }

  /** Shows all that is left of a run. A report starts with what went wrong, so its first line stays in sight. */
  finish(): void {
    this.showDrawings();
    const written = this.text.lastChild?.firstChild;
    if (!(written instanceof Text) || this.reportLength === 0 || !this.isAtEnd()) return;
    const report = new Range();
    report.selectNodeContents(written);
    report.setStart(written, written.length - this.reportLength);
    const top = this.text.getBoundingClientRect().top + parseFloat(getComputedStyle(this.text).paddingTop) / 2;
    this.text.scrollTop += report.getBoundingClientRect().top - top;
  }

  private isAtEnd(): boolean {
    return this.text.scrollTop + this.text.clientHeight >= this.text.scrollHeight - 4;
  }

  private show(): void {
    this.isScheduled = false;
    const wasAtEnd = this.isAtEnd();
    for (const { text, stream } of this.pieces.splice(0)) {
      this.text.append(Object.assign(document.createElement("span"), { className: stream, textContent: text }));
    }
    for (const [id, pixels] of this.frames) {
      const canvas = Object.assign(this.canvas(id), { width: pixels?.width ?? 0, height: pixels?.height ?? 0 });
      if (pixels) canvas.getContext("2d")?.putImageData(pixels, 0, 0);
    }
    this.frames.clear();
    if (wasAtEnd) this.text.scrollTop = this.text.scrollHeight;
  }

  private showDrawings(): void {
    // They go on top of the last frame.
    this.show();
    for (const drawing of this.drawings) {
      const context = this.canvas(drawing.canvas).getContext("2d");
      if (context) paint(context, drawing);
    }
    this.keepDrawings([]);
  }

  private keepDrawings(drawings: Drawing[]): void {
    this.drawings = drawings;
    if (drawings.length > 0) return;
    clearTimeout(this.drawingTimer);
    this.drawingTimer = undefined;
  }

  private canvas(id: string): HTMLCanvasElement {
    const known = this.canvases.get(id);
    if (known) return known;
    const canvas = this.pictures.appendChild(document.createElement("canvas"));
    [canvas.width, canvas.height] = DEFAULT_SIZE;
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", `The canvas ${id}`);
    this.canvases.set(id, canvas);
    return canvas;
  }
}
