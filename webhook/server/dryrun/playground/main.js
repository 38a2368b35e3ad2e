import { element } from "./dom.js";
import { Editor } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import { show, markedLines } from "./report.js";

const DEBOUNCE_MS = 150;

const form = document.getElementById("input");
const manifest = new Editor("manifest");
const policy = new Editor("policy");
let timer;
let requestPending = false;
let stale = false;

/** The policy is sent as the document after the manifest, so lines line numbers continue from there. */
function locate(line) {
  const before = manifest.lines.length + 1;
  return line > before
    ? { editor: policy, line: line - before, label: `policy line ${line - before}` }
    : { editor: manifest, line, label: `line ${line}` };
}

async function dryRun() {
  const candidate = policy.area.value.trim() && `\n---\n${policy.area.value}`;
  const query = new URLSearchParams({ namespace: form.elements.namespace.value.trim() });
  try {
    const response = await fetch(`dry-run?${query}`, { method: "POST", body: manifest.area.value + candidate });
    return await response.json();
  } catch {
    return { results: [], notes: [], errors: [{ cause: "Plimsoll does not respond. Is the server, or the port-forward, still running?" }] };
  }
}

/** One request at a time, and a response is shown only if the form has not changed since. */
async function update() {
  stale = requestPending;
  if (requestPending) return;
  requestPending = true;
  const report = await dryRun();
  requestPending = false;
  if (stale) return update();

  show(report, locate);
  const marks = new Map([[manifest, new Map()], [policy, new Map()]]);
  for (const [line, severity] of markedLines(report)) {
    const position = locate(line);
    marks.get(position.editor).set(position.line, severity);
  }
  marks.forEach((lines, editor) => editor.mark(lines));
}

function load() {
  const example = EXAMPLES[form.elements.example.value];
  manifest.area.value = example.manifest;
  policy.area.value = example.policy ?? "";
  update();
}

form.elements.example.append(...Object.keys(EXAMPLES).map((name) => element("option", {}, name)));
form.elements.example.addEventListener("change", load);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(update, DEBOUNCE_MS);
});
load();
