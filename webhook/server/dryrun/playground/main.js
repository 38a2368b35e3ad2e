import { element } from "./dom.js";
import { Editor } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import { show, tones } from "./verdict.js";

const PAUSE_MS = 150;

const form = document.getElementById("input");
const manifest = new Editor("manifest");
const policy = new Editor("policy");
let timer;
let asking = false;
let stale = false;

/** The policy is sent as the document after the manifest, so its lines start past that one's. */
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
    return { results: [], notes: [], errors: [{ cause: "Plimsoll does not answer. Is the server, or the port-forward, still running?" }] };
  }
}

/** One request at a time, and only an answer to what is in the form now is shown. */
async function update() {
  stale = asking;
  if (asking) return;
  asking = true;
  const verdict = await dryRun();
  asking = false;
  if (stale) return update();

  show(verdict, locate);
  const marks = new Map([[manifest, new Map()], [policy, new Map()]]);
  for (const [line, tone] of tones(verdict)) {
    const place = locate(line);
    marks.get(place.editor).set(place.line, tone);
  }
  marks.forEach((its, editor) => editor.mark(its));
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
  timer = setTimeout(update, PAUSE_MS);
});
load();
