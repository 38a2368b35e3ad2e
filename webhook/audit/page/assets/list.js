/** A section's searchable rows. Only one page of them is drawn, however many match. */
class List {
  #found = [];
  #matches = [];
  #texts;
  #wasSearching = false;

  /**
   * `row` draws an item, `text` gives all that a search may find in it, and `key` names it in the
   * address, where the list's parameters start with `prefix`. Each of `filters` has a `name`, a
   * `value`, `passes(item)`, `describe()`, and `draw(items)` for those that all else lets through.
   */
  constructor(section, items, { noun, pageSize, row, text, key, prefix = `${noun}-`, filters = [] }) {
    Object.assign(this, { items, noun, pageSize, row, text, key, prefix, filters });
    this.rows = section.querySelector(".rows");
    this.status = section.querySelector("footer p");
    this.more = section.querySelector("footer button");
    this.search = section.querySelector("input");
    this.reasons = element("div.reasons");
    this.rows.after(this.reasons);
    this.search.addEventListener("input", () => {
      const isStep = !(this.#wasSearching && this.search.value);
      this.#update();
      address.save(isStep);
    });
    this.rows.addEventListener("toggle", () => address.save(false), { capture: true });
    this.more.addEventListener("click", () => this.#showMore());
    addEventListener("beforeprint", () => {
      const drawn = this.rows.childElementCount;
      this.#append(Infinity);
      addEventListener("afterprint", () => this.#cutTo(drawn), { once: true });
    });
    address.parts.push(this);
  }

  /** Sets a filter, or the search, as one step of the history. */
  set(control, value) {
    control.value = value;
    this.#update();
    address.save(true);
  }

  save(parameters) {
    for (const { name, value } of this.filters) if (value) parameters.set(name, value);
    if (this.search.value) parameters.set(`${this.prefix}search`, this.search.value);
    [...this.rows.children].forEach((row, index) => {
      if (row.firstChild.open) parameters.append(`${this.prefix}open`, this.key(this.#matches[index]));
    });
  }

  restore(parameters) {
    for (const filter of this.filters) filter.value = parameters.get(filter.name) ?? "";
    this.search.value = parameters.get(`${this.prefix}search`) ?? "";
    this.#update();
    const keys = new Set(parameters.getAll(`${this.prefix}open`));
    this.#matches.forEach((item, index) => {
      if (!keys.has(this.key(item))) return;
      this.#append(Math.max(0, index + 1 - this.rows.childElementCount));
      this.rows.children[index].firstChild.open = true;
    });
  }

  #update() {
    const words = this.search.value.toLowerCase().split(/\s+/).filter((word) => word);
    this.#wasSearching = words.length > 0;
    if (words.length) this.#texts ??= this.items.map((item) => this.text(item).toLowerCase());
    this.#found = this.items.filter((_, index) => words.every((word) => this.#texts[index].includes(word)));
    this.#matches = this.#passing(this.#found);
    for (const filter of this.filters) filter.draw(this.#passing(this.#found, filter));
    this.reasons.replaceChildren(...(this.#matches.length || !this.items.length ? [] : this.#reasons()));
    this.#cutTo(0);
    this.#append(this.pageSize);
  }

  #passing(items, ignored) {
    const active = this.filters.filter((filter) => filter.value && filter !== ignored);
    return items.filter((item) => active.every((filter) => filter.passes(item)));
  }

  /** For an empty result: each thing that narrows it, and how much it alone hides. */
  #reasons() {
    const narrowing = [
      [this.search, `The search "${this.search.value}"`, this.#passing(this.items)],
      ...this.filters.map((filter) => [filter, filter.describe(), this.#passing(this.#found, filter)]),
    ];
    return narrowing.filter(([control]) => control.value).map(([control, what, hidden]) => {
      const clear = element("button.link", "Clear it");
      clear.ariaLabel = `Clear it: ${what}`;
      clear.addEventListener("click", () => {
        this.set(control, "");
        this.search.focus();
      });
      const effect = hidden.length ? `hides ${counted(hidden.length, this.noun)}` : "also applies";
      return element("p", `${what} ${effect}. `, clear);
    });
  }

  /** The focus moves to the first new row, since the button may be gone. */
  #showMore() {
    const [first] = this.#append(100);
    const target = first.querySelector("summary") ?? Object.assign(first, { tabIndex: -1 });
    target.focus();
  }

  #cutTo(count) {
    for (const row of [...this.rows.children].slice(count)) row.remove();
    this.#append(0);
  }

  #append(count) {
    const start = this.rows.childElementCount;
    const added = this.#matches.slice(start, start + count).map(this.row);
    this.rows.append(...added);
    const [shown, matching] = [start + added.length, this.#matches.length];
    const all = counted(this.items.length, this.noun);
    const found = matching < this.items.length ? `${numbers.format(matching)} of ${all}` : all;
    this.status.textContent = shown < matching ? `${found}, the first ${shown} shown` : found;
    this.more.hidden = shown === matching;
    return added;
  }
}
