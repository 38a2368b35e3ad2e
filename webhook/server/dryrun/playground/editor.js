import { byId, element } from "./dom.js";

/** A plain text area, so that every key works as usual, beside line numbers that can be marked. */
export class Editor {
  #marks = new Map();
  #lines = null;

  constructor(id) {
    this.area = byId(id);
    this.gutter = this.area.previousElementSibling;
    this.area.addEventListener("scroll", () => this.#draw());
    this.area.addEventListener("input", () => this.#textChanged());
    new ResizeObserver(() => this.#draw()).observe(this.area);
  }

  set text(text) {
    if (text === this.area.value) return;
    this.area.value = text;
    this.#textChanged();
  }

  /** `marks` maps a line to a severity. They last until the text changes. */
  mark(marks) {
    this.#marks = marks;
    this.#draw();
  }

  /** Select `key` or its value, as `part` says, or else the whole line, and scroll to it. */
  goTo(line, key, part) {
    const text = this.#allLines[line - 1] ?? "";
    const offset = this.#allLines.slice(0, line - 1).reduce((sum, above) => sum + above.length + 1, 0);
    const [start, end] = rangeOf(text, key, part);
    this.area.setSelectionRange(offset + start, offset + end);
    this.area.focus({ preventScroll: true });
    this.area.scrollTop = (line - 1) * this.#lineHeight - this.area.clientHeight / 3;
    this.area.scrollLeft = this.#widthOf(text.slice(0, end)) + 32 - this.area.clientWidth;
    this.area.scrollIntoView({ block: "nearest" });
  }

  get #allLines() {
    return (this.#lines ??= this.area.value.split("\n"));
  }

  get #lineHeight() {
    return parseFloat(getComputedStyle(this.area).lineHeight);
  }

  #widthOf(text) {
    const { fontSize, fontFamily } = getComputedStyle(this.area);
    const context = document.createElement("canvas").getContext("2d");
    context.font = `${fontSize} ${fontFamily}`;
    return context.measureText(text).width;
  }

  #textChanged() {
    this.#lines = null;
    this.mark(new Map());
  }

  /** Only the numbers in view, since a pasted chart can run to 100,000 lines. */
  #draw() {
    const height = this.#lineHeight;
    const top = this.area.scrollTop - parseFloat(getComputedStyle(this.area).paddingTop);
    const first = Math.max(Math.floor(top / height), 0) + 1;
    const last = Math.min(first + this.area.clientHeight / height + 1, this.#allLines.length);
    const numbers = [];
    for (let line = first; line <= last; line++) {
      numbers.push(element("div", { className: this.#marks.get(line) ?? "" }, `${line}`));
    }
    if (numbers.length) numbers[0].style.marginTop = `${(first - 1) * height - top}px`;
    this.gutter.replaceChildren(...numbers);
  }
}

/** The columns of the "key" or the "value"; or of the whole line, less its indentation and its comment. */
function rangeOf(text, key, part) {
  const pairs = [...text.matchAll(/(?<key>[\w./-]+)["']?\s*:(?=\s*["']?(?<value>[^\s,{}[\]#"']+)|)/dg)];
  const named = pairs.filter(({ groups }) => groups.key === key && groups[part]);
  if (named.length === 1) return named[0].indices.groups[part];
  return /^[\s-]*(.*?)(\s+#.*)?$/d.exec(text.trimEnd()).indices[1];
}
