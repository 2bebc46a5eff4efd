// What a run shows: text and pictures, gathered as they come and put on the page once a frame.

import type { Stream } from "../nyash.js";
import type { Progress } from "./messages.js";

export class Output {
  private pieces: { text: string; stream: Stream }[] = [];
  private readonly frames = new Map<string, ImageData | undefined>();
  private readonly canvases = new Map<string, HTMLCanvasElement>();
  private isScheduled = false;

  constructor(
    private readonly text: HTMLElement,
    private readonly pictures: HTMLElement,
  ) {}

  clear(): void {
    this.pieces = [];
    this.frames.clear();
    this.canvases.clear();
    this.text.replaceChildren();
    this.pictures.replaceChildren();
  }

  add(progress: Progress): void {
    const last = this.pieces.at(-1);
    if (progress.kind === "frame") this.frames.set(progress.canvas, progress.pixels);
    else if (last?.stream === progress.stream) last.text += progress.text;
    else this.pieces.push(progress);
    if (!this.isScheduled) requestAnimationFrame(() => this.show());
    this.isScheduled = true;
  }

  show(): void {
    this.isScheduled = false;
    const isAtEnd = this.text.scrollTop + this.text.clientHeight >= this.text.scrollHeight - 4;
    for (const { text, stream } of this.pieces.splice(0)) {
      this.text.append(Object.assign(document.createElement("span"), { className: stream, textContent: text }));
    }
    for (const [id, pixels] of this.frames) {
      const canvas = this.canvases.get(id) ?? this.addCanvas(id);
      Object.assign(canvas, { width: pixels?.width ?? 0, height: pixels?.height ?? 0 });
      if (pixels) canvas.getContext("2d")?.putImageData(pixels, 0, 0);
    }
    this.frames.clear();
    if (isAtEnd) this.text.scrollTop = this.text.scrollHeight;
  }

  private addCanvas(id: string): HTMLCanvasElement {
    const canvas = this.pictures.appendChild(document.createElement("canvas"));
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", `The canvas ${id}`);
    this.canvases.set(id, canvas);
    return canvas;
  }
}
