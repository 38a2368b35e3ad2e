/** One history for every change to the work, typed or not. Nothing ever leaves it. */

import { FIELDS, isSame } from "./work.js";

/**
 * A step is `{action, splices}`, and a splice is `{field, start, removed, added}`. Steps hold only
 * what changed, since a manifest can run to megabytes.
 */
export class History {
  constructor({ work, done = [], undone = [] }) {
    Object.assign(this, { work, done, undone });
  }

  /** With `mayJoin`, a change that continues the last step's action becomes part of that step. */
  record(work, action, mayJoin = false) {
    if (isSame(work, this.work)) return;
    if (this.undone.length) this.#keepUndone();
    else if (mayJoin && this.done.at(-1)?.action === action) this.work = applied(this.work, inverse(this.done.pop()));
    this.#push(work, action);
  }

  /** Returns the step that was taken, or nothing if there is none. So does `redo`. */
  undo() {
    return this.#move(this.done, this.undone);
  }

  redo() {
    return this.#move(this.undone, this.done);
  }

  #move(from, to) {
    if (!from.length) return;
    const step = inverse(from.pop());
    this.work = applied(this.work, step);
    to.push(step);
    return step;
  }

  /** Most editors drop what was undone at the next change. Here, going back becomes a step too. */
  #keepUndone() {
    const present = this.work;
    while (this.undone.length) this.redo();
    this.#push(present, "going back");
  }

  #push(work, action) {
    const changed = FIELDS.filter((field) => work[field] !== this.work[field]);
    const splices = changed.map((field) => ({ field, ...difference(this.work[field], work[field]) }));
    if (splices.length) this.done.push({ action, splices });
    this.work = work;
  }
}

function difference(before, after) {
  const shorter = Math.min(before.length, after.length);
  let start = 0;
  let tail = 0;
  while (start < shorter && before[start] === after[start]) start++;
  while (start + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  // A slice alone would keep the whole text in memory.
  const middle = (text) => structuredClone(text.slice(start, text.length - tail));
  return { start, removed: middle(before), added: middle(after) };
}

function inverse({ action, splices }) {
  return { action, splices: splices.map((splice) => ({ ...splice, removed: splice.added, added: splice.removed })) };
}

function applied(work, { splices }) {
  const result = { ...work };
  for (const { field, start, removed, added } of splices) {
    result[field] = work[field].slice(0, start) + added + work[field].slice(start + removed.length);
  }
  return result;
}
