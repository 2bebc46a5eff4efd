// The playground's page. It runs no Nyash itself: one worker runs programs, and is ended to stop one, while another
// checks, formats and dumps. Whatever comes from a program or a link reaches the page only as text.

import type { Form } from "../nyash.js";
import { Editor } from "./editor.js";
import { examples } from "./examples.js";
import { Output } from "./output.js";
import { Remote, Stopped } from "./remote.js";
import { forgetLink, linkTo, linkedProgram } from "./share.js";
import { Tabs } from "./tabs.js";

const DRAFT = "nyash-playground-program";
/** A page takes seconds to lay out much more than this. */
const MAX_FORM_LENGTH = 500_000;

function find<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

const menu = find<HTMLSelectElement>("examples");
const ownProgram = find<HTMLOptionElement>("own-program");
const output = new Output(find("output"), find("pictures"));
const runner = new Remote((progress) => output.add(progress));
const tools = new Remote();
const tabs = new Tabs(find("tabs"), openTab);

/** What the user last edited. Looking at an example or a link leaves it alone. */
let draft = readDraft();
let formTimer: number | undefined;
const editor = new Editor(find("editor"), draft ?? examples.values().next().value ?? "", {
  check: (source) => tools.ask("check", source),
  onChange(isEdit) {
    if (isEdit) saveDraft();
    clearTimeout(formTimer);
    formTimer = window.setTimeout(showForm, 250);
  },
});

function say(status: string): void {
  find("status").textContent = status;
}

function readDraft(): string | null {
  try {
    return localStorage.getItem(DRAFT);
  } catch {
    // Storage is switched off. The first edit says so.
    return null;
  }
}

function saveDraft(): void {
  draft = editor.text;
  ownProgram.disabled = false;
  ownProgram.selected = true;
  forgetLink();
  try {
    localStorage.setItem(DRAFT, draft);
  } catch {
    say("This browser cannot save the program, so a reload would lose it.");
  }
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
  output.show();
  find("stop").ariaDisabled = "true";
}

async function format(): Promise<void> {
  const source = editor.text;
  try {
    const formatted = await tools.ask("format", source);
    if (editor.text !== source) return;
    if (formatted !== source) editor.reformat(formatted);
    say("Formatted.");
  } catch (error) {
    say(`Cannot format: ${(error as Error).message.split("\n", 1)[0]}`);
  }
}

async function share(): Promise<void> {
  try {
    history.replaceState(null, "", await linkTo(editor.text));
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

async function openLink(): Promise<void> {
  try {
    const source = await linkedProgram();
    if (source === undefined) return;
    show(source);
    find<HTMLOptionElement>("shared-program").selected = true;
    say("This program came from a link. It runs when you press Run.");
  } catch {
    say("The program in this link is damaged or too long.");
  }
}

function show(source: string): void {
  runner.stop();
  output.clear();
  editor.load(source);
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

menu.append(...Array.from(examples.keys(), (title) => new Option(title)));
ownProgram.disabled = draft === null;
menu.value = draft === null ? (examples.keys().next().value ?? "") : ownProgram.value;
menu.onchange = () => {
  forgetLink();
  show(examples.get(menu.value) ?? draft ?? "");
  say("");
};
find("run").onclick = run;
find("stop").onclick = () => runner.stop();
find("format").onclick = format;
find("share").onclick = share;
addEventListener("hashchange", openLink);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") return runner.stop();
  const isRun = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  const isFormat = event.code === "KeyF" && event.shiftKey && event.altKey;
  if (!isRun && !isFormat) return;
  event.preventDefault();
  void (isRun ? run() : format());
});
tabs.select("output");
void openLink();
