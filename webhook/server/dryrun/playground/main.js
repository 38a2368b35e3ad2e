/** Keeps the outcome in step with the form: any change withdraws it until a new report comes. */

import { Client } from "./client.js";
import { byId } from "./dom.js";
import { startFix, updateFix, withdrawFix } from "./fix.js";
import { currentWork, saveWork, startForm } from "./form.js";
import { markLines } from "./lines.js";
import { showResults } from "./results.js";
import { showChecking, showInvitation, showSummary } from "./summary.js";

const DEBOUNCE_MS = 150;
const DEBOUNCE_MS_PER_MIB = 500;
const NO_REPORT = { results: [], errors: [], notes: [] };

const client = new Client();
let timer;

function changed(isTyping) {
  client.cancel();
  withdrawFix();
  showChecking();
  byId("results").classList.add("outdated");
  const pause = DEBOUNCE_MS + (DEBOUNCE_MS_PER_MIB * byId("manifest").textLength) / 2 ** 20;
  clearTimeout(timer);
  timer = setTimeout(check, isTyping ? pause : 0);
}

async function check() {
  saveWork();
  const work = currentWork();
  const outcome = work.manifest.trim() ? await client.dryRun(work) : { isEmpty: true };
  if (!outcome) return;
  if (outcome.isEmpty) showInvitation();
  else showSummary(outcome);
  showResults(outcome.report ?? NO_REPORT);
  markLines(outcome.report ?? NO_REPORT);
  byId("results").classList.remove("outdated");
  updateFix();
}

function showView(name) {
  for (const view of ["results", "fix"]) {
    byId(view).hidden = view !== name;
    byId(`show-${view}`).ariaPressed = view === name;
  }
  if (!byId("results").classList.contains("outdated")) updateFix();
}

byId("show-results").onclick = () => showView("results");
byId("show-fix").onclick = () => showView("fix");
byId("retry").onclick = () => changed(false);
// After Back, the page may be as it was left, but the cluster and its policy may not.
addEventListener("pageshow", (event) => event.persisted && changed(false));
startFix();
startForm(changed);
