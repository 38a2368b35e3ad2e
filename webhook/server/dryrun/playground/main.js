/** Keeps the outcome in step with the form: any change withdraws it until a new report comes. */

import { Client } from "./client.js";
import { byId } from "./dom.js";
import { clearFix, startFix, updateFix, withdrawFix } from "./fix.js";
import { currentWork, saveWork, startForm } from "./form.js";
import { markLines } from "./lines.js";
import { scrollToResult, showResults } from "./results.js";
import { showChecking, showDamagedLink, showInvitation, showSummary } from "./summary.js";

const DEBOUNCE_MS = 150;
const DEBOUNCE_MS_PER_MIB = 500;
const NO_REPORT = { results: [], errors: [], notes: [] };

const client = new Client();
let timer;

const isBlank = ({ manifest, policy }) => !manifest.trim() && !policy.trim();

function withdraw() {
  clearTimeout(timer);
  client.cancel();
  withdrawFix();
  byId("results").classList.add("outdated");
}

function changed(isTyping) {
  withdraw();
  showChecking();
  const pause = DEBOUNCE_MS + (DEBOUNCE_MS_PER_MIB * byId("manifest").textLength) / 2 ** 20;
  timer = setTimeout(check, isTyping ? pause : 0);
}

async function check() {
  saveWork();
  const work = currentWork();
  const outcome = isBlank(work) ? {} : await client.dryRun(work);
  if (!outcome) return;
  // A report names its policy only if that is valid, so then all that it lacks is a manifest.
  const awaitsManifest = isBlank(work) || (!work.manifest.trim() && outcome.report?.policy);
  if (awaitsManifest) showInvitation(outcome.report?.policy);
  else showSummary(outcome, (result) => showDecision(outcome.report, result));
  showReport(outcome.report ?? NO_REPORT);
  byId("results").classList.remove("outdated");
  updateFix();
}

/** No verdict is left to be taken for the link's. The message lasts until the next change. */
function linkFailed() {
  withdraw();
  clearFix();
  showReport(NO_REPORT);
  showDamagedLink(isBlank(currentWork()) ? null : () => changed(false));
}

function showReport(report) {
  showResults(report);
  markLines(report);
}

function showDecision(report, result) {
  showView("results");
  scrollToResult(report, result);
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
startForm(changed, linkFailed);
