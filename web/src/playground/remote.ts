// A worker, as the page sees it.

import type { Message, Progress, Requests } from "./messages.js";

/** The worker was ended before it answered. */
export class Stopped extends Error {}

export class Remote {
  private worker: Worker | undefined;
  private readonly waiting: { resolve(value: unknown): void; reject(error: Error): void }[] = [];

  constructor(private readonly onProgress: (progress: Progress) => void = () => {}) {}

  get isBusy(): boolean {
    return this.waiting.length > 0;
  }

  ask<Name extends keyof Requests>(name: Name, ...args: Parameters<Requests[Name]>): Promise<ReturnType<Requests[Name]>> {
    (this.worker ??= this.start()).postMessage({ name, args });
    return new Promise((resolve, reject) => this.waiting.push({ resolve, reject }));
  }

  /** Ends whatever is under way. The next request starts a new worker. */
  stop(reason: Error = new Stopped()): void {
    if (!this.isBusy) return;
    this.worker?.terminate();
    this.worker = undefined;
    this.waiting.splice(0).forEach(({ reject }) => reject(reason));
  }

  private start(): Worker {
    const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    worker.onmessage = ({ data }: MessageEvent<Message>) => {
      if (worker !== this.worker) return;
      if (data.kind === "answer") this.waiting.shift()?.resolve(data.value);
      else if (data.kind === "failure") this.waiting.shift()?.reject(new Error(data.reason));
      else this.onProgress(data);
    };
    worker.onerror = (event) => this.stop(new Error(`error: ${event.message || "cannot load worker.js"}\n`));
    return worker;
  }
}
