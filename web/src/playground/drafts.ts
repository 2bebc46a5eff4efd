// The user's own programs, in the browser's storage, which all tabs share.
//
// A draft is replaced only by an edit of its own latest text. Any other edit starts a new draft: one of an example, of a
// link, or of a draft that another tab has changed meanwhile. Each draft has a key of its own, so that two tabs never
// write one list. An empty draft is no draft.

const FIRST_KEY = "nyash-playground-program";
const KEY = new RegExp(`^${FIRST_KEY}(?:-(\\d+))?$`);

const keyOf = (number: number) => (number === 1 ? FIRST_KEY : `${FIRST_KEY}-${number}`);

export class Drafts {
  /** What the browser would not store. It lasts as long as the page. */
  private readonly unsaved = new Map<number, string>();
  /** The draft in the editor, with its text there. */
  private shown: { number: number; text: string } | undefined;

  get current(): number | undefined {
    return this.shown?.number;
  }

  get hasUnsaved(): boolean {
    return [...this.unsaved.values()].some(Boolean);
  }

  /** In order. */
  numbers(): number[] {
    const matches = Object.keys(storage() ?? {}).map((key) => KEY.exec(key));
    const stored = matches.flatMap((match) => (match ? [Number(match[1] ?? 1)] : []));
    return [...new Set([...stored, ...this.unsaved.keys()])].filter((number) => this.read(number)).sort((a, b) => a - b);
  }

  /** Gives the text of a draft, which the editor is about to show. */
  open(number: number): string {
    this.shown = { number, text: this.read(number) };
    return this.shown.text;
  }

  /** The editor is about to show something else. */
  close(): void {
    this.shown = undefined;
  }

  /** Keeps the editor's text after an edit. */
  save(text: string): void {
    const isLatest = this.shown && this.read(this.shown.number) === this.shown.text;
    this.write((isLatest ? this.current : undefined) ?? this.freeNumber(), text);
  }

  /** If another tab has changed the draft that this one shows, keeps this one's text as another draft. */
  rescue(): void {
    const { shown } = this;
    if (!shown || this.read(shown.number) === shown.text) return;
    const twin = this.numbers().find((number) => this.read(number) === shown.text);
    this.write(twin ?? this.freeNumber(), shown.text);
  }

  private freeNumber(): number {
    let number = 1;
    while (this.read(number)) number++;
    return number;
  }

  private read(number: number): string {
    return this.unsaved.get(number) ?? storage()?.getItem(keyOf(number)) ?? "";
  }

  private write(number: number, text: string): void {
    this.shown = { number, text };
    try {
      if (text) localStorage.setItem(keyOf(number), text);
      else localStorage.removeItem(keyOf(number));
      this.unsaved.delete(number);
    } catch {
      // Storage is full, or switched off.
      this.unsaved.set(number, text);
    }
  }
}

function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}
