// The playground's page. It runs no Nyash itself: one worker runs programs, and is ended to stop one, while another
// checks, formats and dumps. Whatever comes from a program or a link reaches the page only as text.

import type { Form } from "../nyash.js";
import { Editor } from "./editor.js";
import { Output } from "./output.js";
import { Programs } from "./programs.js";
import { Remote, Stopped } from "./remote.js";
import { linkTo } from "./share.js";
import { Tabs } from "./tabs.js";

/** A page takes seconds to lay out much more than this. */
const MAX_FORM_LENGTH = 500_000;

function find<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

const output = new Output(find("output"), find("pictures"));
const runner = new Remote((progress) => output.add(progress));
const tools = new Remote();
const tabs = new Tabs(find("tabs"), openTab);
const programs = new Programs(find("examples"), { show, say });

let formTimer: number | undefined;
const editor = new Editor(find("editor"), {
  check: (source) => tools.ask("check", source),
  onEdit() {
    programs.edited(editor.text);
    clearTimeout(formTimer);
    formTimer = window.setTimeout(showForm, 250);
  },
});

function say(status: string): void {
  find("status").textContent = status;
}

async function run(): Promise<void> {
  runner.stop();
  output.clear();
  tabs.select("output");
  say("Running…");
  find("stop").ariaDisabled = "false";
  const args = find<HTMLInputElement>("args").value.split(/\s+/).filter(Boolean);
  const started = performance.now();
  try {
    const status = await runner.ask("run", { source: editor.text, args, stdin: find<HTMLTextAreaElement>("stdin").value });
    const time = Math.round(performance.now() - started);
    say(status === 0 ? `Finished in ${time} ms.` : `Failed with exit status ${status}.`);
  } catch (error) {
    // A new run has taken this one's place.
    if (runner.isBusy) return;
    if (!(error instanceof Stopped)) output.add({ kind: "output", text: (error as Error).message, stream: "stderr" });
    say("Stopped.");
  }
  output.finish();
  find("stop").ariaDisabled = "true";
}

async function format(): Promise<void> {
  const source = editor.text;
  try {
    const formatted = await tools.ask("format", source);
    if (editor.text !== source) return;
    say("Formatted.");
    if (formatted !== source) editor.reformat(formatted);
  } catch (error) {
    say(`Cannot format: ${(error as Error).message.split("\n", 1)[0]}`);
  }
}

async function share(): Promise<void> {
  try {
    history.replaceState(history.state, "", await linkTo(editor.text));
  } catch (error) {
    return say((error as Error).message);
  }
  try {
    await navigator.clipboard.writeText(location.href);
    say("The link is copied.");
  } catch {
    say("The link is in the address bar.");
  }
}

function show(source: string): void {
  runner.stop();
  output.clear();
  editor.load(source);
  void showForm();
}

function openTab(name: string): void {
  find("run-panel").hidden = name !== "output";
  find("form").hidden = name === "output";
  find("form").ariaLabel = name;
  find("form").textContent = "";
  void showForm();
}

async function showForm(): Promise<void> {
  const form = tabs.current;
  if (form === "output") return;
  const text = await tools.ask("dump", editor.text, form as Form).catch((error: Error) => error.message);
  if (form !== tabs.current) return;
  find("form").textContent = text.length > MAX_FORM_LENGTH ? `${text.slice(0, MAX_FORM_LENGTH)}\n… the rest is not shown` : text;
}

find("run").onclick = run;
find("stop").onclick = () => runner.stop();
find("format").onclick = format;
find("share").onclick = share;
addEventListener("keydown", (event) => {
  if (event.key === "Escape") return runner.stop();
  const isRun = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  const isFormat = event.code === "KeyF" && event.shiftKey && event.altKey;
  if (!isRun && !isFormat) return;
  event.preventDefault();
  void (isRun ? run() : format());
});
tabs.select("output");
void programs.openAddress();
