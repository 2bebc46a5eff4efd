// Which program the editor holds: a draft, an example or that of a link. The menu shows it, and the tab's entry in the
// history remembers it, so that a reload brings back each tab's own.

import { Drafts } from "./drafts.js";
import { examples } from "./examples.js";
import { linkedProgram } from "./share.js";

const SHARED = "Shared program";

const titleOf = (draft: number) => (draft === 1 ? "Your program" : `Your program ${draft}`);

export interface Page {
  show(source: string): void;
  say(status: string): void;
}

export class Programs {
  private readonly drafts = new Drafts();
  private title = "";

  constructor(
    private readonly menu: HTMLSelectElement,
    private readonly page: Page,
  ) {
    menu.onchange = () => {
      this.open(menu.value);
      this.remember();
      page.say("");
    };
    addEventListener("popstate", () => this.openAddress());
    // A page that comes back from the browser's cache has missed what other tabs did.
    for (const event of ["storage", "pageshow"]) addEventListener(event, () => this.followOtherTabs());
    addEventListener("beforeunload", (event) => this.drafts.hasUnsaved && event.preventDefault());
  }

  /** Shows what the tab's address and its history call for. */
  async openAddress(): Promise<void> {
    this.open(history.state?.program);
    try {
      const source = await linkedProgram();
      if (source === undefined) return;
      this.drafts.close();
      this.page.show(source);
      this.select(SHARED);
      this.page.say("This program came from a link. It runs when you press Run.");
    } catch {
      this.page.say("The program in this link is damaged or too long.");
    }
  }

  /** Keeps the text after an edit. */
  edited(text: string): void {
    const { drafts } = this;
    const before = drafts.current;
    drafts.save(text);
    if (this.followDraft(before) && drafts.current !== 1) this.page.say(`Your edits are kept as “${this.title}”.`);
    if (drafts.hasUnsaved) this.page.say("This browser cannot save the program, so a reload would lose it.");
    this.remember();
  }

  /** Without a program of that title, it shows the first draft, or else the first example. */
  private open(wanted: string | undefined): void {
    const numbers = this.drafts.numbers();
    const titles = [...numbers.map(titleOf), ...examples.keys()];
    const title = titles.find((title) => title === wanted) ?? titles[0] ?? "";
    const draft = numbers.find((number) => titleOf(number) === title);
    this.drafts.close();
    this.page.show(draft === undefined ? (examples.get(title) ?? "") : this.drafts.open(draft));
    this.select(title);
  }

  private followOtherTabs(): void {
    const before = this.drafts.current;
    this.drafts.rescue();
    if (!this.followDraft(before)) return this.select(this.title);
    this.page.say(`Another tab has changed the program. This tab's text is kept as “${this.title}”.`);
    history.replaceState({ program: this.title }, "");
  }

  /** Selects the current draft if it is not the one `before`, and says whether it did. */
  private followDraft(before: number | undefined): boolean {
    const { current } = this.drafts;
    if (current === undefined || current === before) return false;
    this.select(titleOf(current));
    return true;
  }

  private select(title: string): void {
    const titles = new Set([...this.drafts.numbers().map(titleOf), ...examples.keys(), title]);
    if (Array.from(this.menu.options, ({ value }) => value).join() !== [...titles].join()) {
      this.menu.replaceChildren(...Array.from(titles, (title) => new Option(title)));
    }
    this.menu.value = this.title = title;
  }

  /** It also takes a link out of the address, since the editor now holds another program. */
  private remember(): void {
    // Browsers allow only so many of these calls a second.
    if (!location.hash && history.state?.program === this.title) return;
    history.replaceState({ program: this.title }, "", location.pathname + location.search);
  }
}
