/** A section's searchable rows. Only one page of them is drawn, however many match. */
class List {
  #matches = [];
  #texts;

  /** `row` draws an item, and `text` gives all that a search may find in it. */
  constructor(section, items, { noun, pageSize, row, text }) {
    Object.assign(this, { items, noun, pageSize, row, text });
    this.rows = section.querySelector(".rows");
    this.status = section.querySelector("footer p");
    this.more = section.querySelector("footer button");
    this.search = section.querySelector("input");
    this.filter = () => true;
    this.search.addEventListener("input", () => this.update());
    this.more.addEventListener("click", () => this.#showMore());
    this.update();
  }

  update() {
    const words = this.search.value.toLowerCase().split(/\s+/).filter((word) => word);
    if (words.length) this.#texts ??= this.items.map((item) => this.text(item).toLowerCase());
    this.#matches = this.items.filter(
      (item, index) => this.filter(item) && words.every((word) => this.#texts[index].includes(word)),
    );
    this.rows.replaceChildren();
    this.#append(this.pageSize);
  }

  /** The focus moves to the first new row, since the button may be gone. */
  #showMore() {
    const [first] = this.#append(100);
    const target = first.querySelector("summary") ?? Object.assign(first, { tabIndex: -1 });
    target.focus();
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
