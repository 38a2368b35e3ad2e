import { element } from "./dom.js";

/** A plain text area, so that every key works as usual, beside line numbers that can be marked. */
export class Editor {
  #marks = new Map();

  constructor(id) {
    this.area = document.getElementById(id);
    this.gutter = this.area.previousElementSibling;
    this.area.addEventListener("scroll", () => this.#draw());
    this.area.addEventListener("input", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(this.area);
  }

  get lines() {
    return this.area.value.split("\n");
  }

  /** `marks` maps a line to a severity. */
  mark(marks) {
    this.#marks = marks;
    this.#draw();
  }

  goTo(line) {
    const lines = this.lines;
    const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    this.area.focus();
    this.area.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    this.area.scrollTop = (line - 1) * this.#lineHeight - this.area.clientHeight / 3;
  }

  get #lineHeight() {
    return parseFloat(getComputedStyle(this.area).lineHeight);
  }

  /** Only the numbers in view, since a pasted chart can run to 100,000 lines. */
  #draw() {
    const height = this.#lineHeight;
    const top = this.area.scrollTop - parseFloat(getComputedStyle(this.area).paddingTop);
    const first = Math.max(Math.floor(top / height), 0) + 1;
    const last = Math.min(first + this.area.clientHeight / height + 1, this.lines.length);
    const numbers = [];
    for (let line = first; line <= last; line++) {
      numbers.push(element("div", { className: this.#marks.get(line) ?? "" }, `${line}`));
    }
    if (numbers.length) numbers[0].style.marginTop = `${(first - 1) * height - top}px`;
    this.gutter.replaceChildren(...numbers);
  }
}
