// The editor. Tab is left to the browser, so that the keyboard can always leave it.

import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
import { HighlightStyle, bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic as Underline, lintKeymap, linter } from "@codemirror/lint";
import { EditorState, type Extension, type Text } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers, tooltips } from "@codemirror/view";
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
  /** Is not called for what {@link Editor.load} does. */
  onEdit(): void;
}

export class Editor {
  private readonly view: EditorView;
  private readonly extensions: Extension;

  constructor(parent: HTMLElement, { check, onEdit }: Listeners) {
    const underlines = ({ state: { doc } }: EditorView): Promise<Underline[]> =>
      check(doc.toString()).then(
        (all) => all.map((found) => underline(doc, found)),
        ({ message }: Error) => [{ from: 0, to: 0, severity: "error", message }],
      );
    this.extensions = [
      [lineNumbers(), highlightSpecialChars(), history(), bracketMatching(), closeBrackets(), indentOnInput()],
      [nyash, indentUnit.of("    "), syntaxHighlighting(colours), linter(underlines, { delay: 250 })],
      // The page takes Mod-Enter, to run.
      keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap, ...lintKeymap].filter(({ key }) => key !== "Mod-Enter")),
      EditorView.contentAttributes.of({ "aria-label": "Program" }),
      // Outside the editor, a tooltip would cover the buttons.
      tooltips({ tooltipSpace: () => parent.getBoundingClientRect() }),
      EditorView.updateListener.of(({ docChanged }) => docChanged && onEdit()),
    ];
    this.view = new EditorView({ parent });
  }

  get text(): string {
    return this.view.state.doc.toString();
  }

  /** Shows another program. Undo starts afresh, or it would make one program an edit of the other. */
  load(text: string): void {
    this.view.setState(EditorState.create({ doc: text, extensions: this.extensions }));
    this.view.scrollDOM.scrollTo(0, 0);
  }

  /** Puts in a new layout of the same program, and keeps the cursor on its line. */
  reformat(text: string): void {
    const { doc, selection } = this.view.state;
    const above = text.split("\n", doc.lineAt(selection.main.head).number - 1);
    const anchor = Math.min(text.length, above.reduce((sum, line) => sum + line.length + 1, 0));
    const changes = { from: 0, to: doc.length, insert: text };
    const annotations = isolateHistory.of("full");
    this.view.dispatch({ changes, selection: { anchor }, userEvent: "format", annotations, scrollIntoView: true });
  }
}

function underline(doc: Text, { severity, message, hint, start, end }: Diagnostic): Underline {
  const offset = ({ line, column }: Position) => {
    const { from, text } = doc.line(Math.min(line, doc.lines));
    return from + Array.from(text.slice(0, 2 * column)).slice(0, column - 1).join("").length;
  };
  return { from: offset(start), to: offset(end), severity, message: hint ? `${message}\n${hint}` : message };
}
