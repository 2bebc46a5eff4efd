// What the page and its workers say to each other.

import type { Diagnostic, Drawing, Form, Stream } from "../nyash.js";

export interface Job {
  source: string;
  args: string[];
  stdin: string;
}

/** Each request, with the type of its answer. */
export interface Requests {
  run(job: Job): number;
  check(source: string): Diagnostic[];
  format(source: string): string;
  dump(source: string, form: Form): string;
}

export type Request = { [Name in keyof Requests]: { name: Name; args: Parameters<Requests[Name]> } }[keyof Requests];

/** What a run shows on its way. */
export type Progress =
  | { kind: "output"; text: string; stream: Stream }
  | { kind: "drawing"; drawing: Drawing; patience: number }
  | { kind: "frame"; canvas: string; pixels: ImageData | undefined };

/** A worker answers its requests in order. */
export type Message = Progress | { kind: "answer"; value: unknown } | { kind: "failure"; reason: string };
