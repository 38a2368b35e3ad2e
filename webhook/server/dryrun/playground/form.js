/** The form: its editors, its examples, its links, and undo and redo. */

import { byId, copy, element, toast } from "./dom.js";
import { Editor } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import { History } from "./history.js";
import { hasLink, isSame, linkTo, restore, save, takeFromLink } from "./work.js";

const TYPING_PAUSE_MS = 1000;
const NO_WORK = { manifest: "", policy: "", namespace: "" };

export const editors = { manifest: new Editor("manifest"), policy: new Editor("policy") };

let history;
let lastInput = {};
let onChange;

export function currentWork() {
  return { manifest: byId("manifest").value, policy: byId("policy").value, namespace: byId("namespace").value };
}

/** `action` completes "Undo ...". An example that was only browsed is not worth returning to. */
export function replaceWork(changes, action) {
  fill({ ...currentWork(), ...changes });
  history.record(currentWork(), action, action === "example");
  announce(false);
}

export function saveWork() {
  byId("unsaved").hidden = save(history);
}

/**
 * `changed` is called with true while the user is typing, and with false for any other change.
 * `linkFailed` is called when a link cannot be opened.
 */
export function startForm(changed, linkFailed) {
  onChange = changed;
  byId("example").append(...Object.keys(EXAMPLES).map((name) => element("option", { value: name }, name)));
  byId("example").onchange = () => replaceWork(EXAMPLES[byId("example").value], "example");
  byId("clear").onclick = () => {
    replaceWork({ manifest: "" }, "clear");
    byId("manifest").focus();
  };
  byId("share").onclick = share;
  byId("input").onsubmit = (event) => event.preventDefault();
  byId("input").oninput = (event) => event.target.id !== "example" && typed(event);
  addEventListener("hashchange", () => openLink().catch(linkFailed));
  byId("input").onbeforeinput = ({ target }) => {
    // What is typed over must stay in the history, so that starts a new step.
    if (target.selectionStart !== target.selectionEnd) lastInput = {};
  };
  addEventListener("pagehide", saveWork);
  addEventListener("beforeunload", (event) => {
    saveWork();
    if (!byId("unsaved").hidden) event.preventDefault();
  });
  startUndo();

  // An example must not be taken for what a link holds.
  history = new History(restore() ?? { work: hasLink() ? NO_WORK : { ...NO_WORK, ...Object.values(EXAMPLES)[0] } });
  fill(history.work);
  announce(false);
  openLink().catch(linkFailed);
}

/** The browser's own undo knows only of typing, and garbles text that a script has replaced. */
function startUndo() {
  for (const direction of ["undo", "redo"]) {
    byId(direction).onclick = () => {
      travel(direction);
      if (byId(direction).disabled) byId(direction === "undo" ? "redo" : "undo").focus();
    };
  }
  const takeOver = (event, direction) => {
    if (!direction) return;
    event.preventDefault();
    const splice = travel(direction)?.splices[0];
    if (splice) placeCaret(byId(splice.field), splice.start + splice.added.length);
  };
  addEventListener("keydown", (event) => takeOver(event, shortcutOf(event)));
  addEventListener("beforeinput", (event) => takeOver(event, { historyUndo: "undo", historyRedo: "redo" }[event.inputType]));
}

/** Unlike `key` and `code`, `keyCode` names the shortcut's letter on every keyboard layout. */
function shortcutOf({ keyCode, ctrlKey, metaKey, shiftKey, altKey }) {
  const letter = altKey ? "" : String.fromCharCode(keyCode);
  if (letter === "Z" && (ctrlKey || metaKey)) return shiftKey ? "redo" : "undo";
  return letter === "Y" && ctrlKey ? "redo" : null;
}

function travel(direction) {
  const step = history[direction]();
  if (!step) return null;
  lastInput = {};
  fill(history.work);
  announce(false);
  return step;
}

/** A field scrolls to its caret when it gains the focus. */
function placeCaret(field, offset) {
  field.blur();
  field.setSelectionRange(offset, offset);
  field.focus();
}

/** A run of typing, or of deleting, in one field is one step. A paste is a step of its own. */
function typed({ target, inputType, data, isComposing, timeStamp }) {
  const isKey = isComposing || (inputType !== "insertFromPaste" && (data ?? "").length <= 1);
  const isRun = isKey && target === lastInput.target && inputType === lastInput.inputType;
  const isChange = !isSame(currentWork(), history.work);
  history.record(currentWork(), "typing", isRun && timeStamp - lastInput.timeStamp < TYPING_PAUSE_MS);
  lastInput = isKey && isChange ? { target, inputType, timeStamp } : {};
  announce(true);
}

function fill(work) {
  editors.manifest.text = work.manifest;
  editors.policy.text = work.policy;
  byId("namespace").value = work.namespace;
}

function announce(isTyping) {
  byId("example").value = exampleName(history.work);
  byId("undo").textContent = `Undo ${history.done.at(-1)?.action ?? ""}`;
  byId("undo").disabled = !history.done.length;
  byId("redo").disabled = !history.undone.length;
  onChange(isTyping);
}

function exampleName(work) {
  return Object.keys(EXAMPLES).find((name) => isSame(work, { ...work, ...EXAMPLES[name] })) ?? "";
}

async function share() {
  const link = await linkTo(currentWork());
  if (!link) toast("This is too large for a link.");
  else if (await copy(link)) toast("Link copied. Whoever gets it can read all of this, secrets included.");
  else prompt("Copy this link. Whoever gets it can read all of this, secrets included.", link);
}

async function openLink() {
  if (hasLink()) replaceWork(await takeFromLink(), "link");
}
