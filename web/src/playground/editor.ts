// The editor. Tab is left to the browser, so that the keyboard can always leave it.

import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
import { HighlightStyle, bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic as Underline, lintKeymap, linter } from "@codemirror/lint";
import type { Text } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

import type { Diagnostic, Position } from "../nyash.js";
import { nyash } from "./language.js";

const colours = HighlightStyle.define([
  { tag: tags.keyword, class: "keyword" },
  { tag: tags.comment, class: "comment" },
  { tag: tags.string, class: "string" },
  { tag: [tags.number, tags.atom], class: "constant" },
  { tag: tags.typeName, class: "type" },
  { tag: tags.function(tags.variableName), class: "call" },
]);

export interface Listeners {
  check(source: string): Promise<Diagnostic[]>;
  /** `isEdit` is false for what {@link Editor.load} does. */
  onChange(isEdit: boolean): void;
}

export class Editor {
  private readonly view: EditorView;

  constructor(parent: HTMLElement, doc: string, { check, onChange }: Listeners) {
    const underlines = ({ state: { doc } }: EditorView): Promise<Underline[]> =>
      check(doc.toString()).then(
        (all) => all.map((found) => underline(doc, found)),
        ({ message }: Error) => [{ from: 0, to: 0, severity: "error", message }],
      );
    const extensions = [
      [lineNumbers(), highlightSpecialChars(), history(), bracketMatching(), closeBrackets(), indentOnInput()],
      [nyash, indentUnit.of("    "), syntaxHighlighting(colours), linter(underlines, { delay: 250 })],
      // The page takes Mod-Enter, to run.
      keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap, ...lintKeymap].filter(({ key }) => key !== "Mod-Enter")),
      EditorView.contentAttributes.of({ "aria-label": "Program" }),
      EditorView.updateListener.of(({ docChanged, transactions }) => {
        if (docChanged) onChange(!transactions.some((change) => change.isUserEvent("load")));
      }),
    ];
    this.view = new EditorView({ parent, doc, extensions });
  }

  get text(): string {
    return this.view.state.doc.toString();
  }

  /** Shows another program. Undo brings back the one before. */
  load(text: string): void {
    this.replace(text, 0, "load");
  }

  /** Puts in a new layout of the same program, and keeps the cursor on its line. */
  reformat(text: string): void {
    const { doc, selection } = this.view.state;
    const above = text.split("\n", doc.lineAt(selection.main.head).number - 1);
    this.replace(text, Math.min(text.length, above.reduce((sum, line) => sum + line.length + 1, 0)), "format");
  }

  private replace(insert: string, anchor: number, userEvent: string): void {
    const changes = { from: 0, to: this.view.state.doc.length, insert };
    const annotations = isolateHistory.of("full");
    this.view.dispatch({ changes, selection: { anchor }, userEvent, annotations, scrollIntoView: true });
  }
}

function underline(doc: Text, { severity, message, hint, start, end }: Diagnostic): Underline {
  const offset = ({ line, column }: Position) => {
    const { from, text } = doc.line(Math.min(line, doc.lines));
    return from + Array.from(text.slice(0, 2 * column)).slice(0, column - 1).join("").length;
  };
  return { from: offset(start), to: offset(end), severity, message: hint ? `${message}\n${hint}` : message };
}
