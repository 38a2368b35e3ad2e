/** The form: its editors, its examples, and the undo of whatever replaces the work. */

import { byId, copy, element, toast } from "./dom.js";
import { Editor } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import { isSame, linkTo, restore, save, takeFromLink } from "./work.js";

export const editors = { manifest: new Editor("manifest"), policy: new Editor("policy") };

/** `{work, action}` for each time that the work was replaced, oldest first. */
let undoHistory = [];
let onChange;

export function currentWork() {
  return { manifest: byId("manifest").value, policy: byId("policy").value, namespace: byId("namespace").value };
}

/** `action` completes "Undo ...". An example that was not edited is not worth returning to. */
export function replaceWork(changes, action) {
  const work = currentWork();
  if (isSame(work, { ...work, ...changes })) return;
  const isBrowsing = action === "example" && undoHistory.at(-1)?.action === "example" && exampleName(work);
  if (!isBrowsing) undoHistory.push({ work, action });
  show({ ...work, ...changes });
}

export function saveWork() {
  byId("unsaved").hidden = save(currentWork(), undoHistory);
}

/** `changed` is called with true while the user is typing, and with false for any other change. */
export function startForm(changed) {
  onChange = changed;
  byId("example").append(...Object.keys(EXAMPLES).map((name) => element("option", { value: name }, name)));
  byId("example").onchange = () => replaceWork(EXAMPLES[byId("example").value], "example");
  byId("clear").onclick = () => {
    replaceWork({ manifest: "" }, "clear");
    byId("manifest").focus();
  };
  byId("undo").onclick = undo;
  byId("share").onclick = share;
  byId("input").onsubmit = (event) => event.preventDefault();
  byId("input").oninput = ({ target }) => {
    if (target.id === "example") return;
    byId("example").value = exampleName(currentWork());
    onChange(true);
  };
  addEventListener("hashchange", openLink);
  addEventListener("pagehide", saveWork);
  addEventListener("beforeunload", (event) => {
    saveWork();
    if (!byId("unsaved").hidden) event.preventDefault();
  });

  const saved = restore();
  undoHistory = saved?.history ?? [];
  show(saved?.work ?? { ...Object.values(EXAMPLES)[0], namespace: "" });
  openLink();
}

function show(work) {
  editors.manifest.text = work.manifest;
  editors.policy.text = work.policy;
  byId("namespace").value = work.namespace;
  byId("example").value = exampleName(work);
  byId("undo").hidden = !undoHistory.length;
  byId("undo").textContent = `Undo ${undoHistory.at(-1)?.action ?? ""}`;
  onChange(false);
}

function undo() {
  show(undoHistory.pop().work);
  if (!undoHistory.length) byId("manifest").focus();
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
  try {
    const work = await takeFromLink();
    if (work) replaceWork(work, "link");
  } catch {
    toast("That link is damaged or cut short, so it was not opened.");
  }
}
