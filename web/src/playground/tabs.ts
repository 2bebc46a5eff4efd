// A row of tabs that works by pointer and by arrow keys.

export class Tabs {
  private readonly tabs: HTMLElement[];
  /** The `data-tab` of the one that is open. */
  current = "";

  constructor(
    list: HTMLElement,
    private readonly onSelect: (name: string) => void,
  ) {
    this.tabs = [...list.querySelectorAll<HTMLElement>("[role=tab]")];
    this.tabs.forEach((tab, index) => {
      tab.onclick = () => this.select(tab.dataset.tab ?? "");
      tab.onkeydown = (event) => {
        const to = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
        if (to === undefined) return;
        event.preventDefault();
        const next = this.tabs.at(to % this.tabs.length);
        next?.focus();
        next?.click();
      };
    });
  }

  select(name: string): void {
    this.current = name;
    for (const tab of this.tabs) {
      const isOpen = tab.dataset.tab === name;
      tab.setAttribute("aria-selected", String(isOpen));
      tab.tabIndex = isOpen ? 0 : -1;
    }
    this.onSelect(name);
  }
}
